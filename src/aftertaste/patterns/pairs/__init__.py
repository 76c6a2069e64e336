"""Which pairs of items, or of users, go together beyond chance: a validated projection.

occasions    what a pair is counted over: a user, a visit, a step, or an item
passes       finding the occasions of each part of a log, and adding up what is counted
periods      cutting time into windows, and hours of the week
expectation  a pair's expected count, given activity, popularity and trends
counting     its observed count, and its p-value
analysis     `pairs`, which runs these and controls the false discovery rate
"""
