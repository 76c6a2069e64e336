"""The test behind the order headline: does an event tell its neighbour from one further off?"""
