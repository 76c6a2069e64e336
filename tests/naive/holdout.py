"""Holdouts, request by request. An event is (item, visit, time, wanted), earliest first."""


def last_steps(events, visits, count):
    """Which of one user's events are held out."""
    steps = [event[1] if visits else place for place, event in enumerate(events)]
    wanted = [step for step, event in zip(steps, events, strict=True) if event[3]]
    if not wanted or max(wanted) == steps[0]:
        return [False] * len(events)
    return [step > steps[0] and step > max(wanted) - count for step in steps]


def requests(events, held, task, repeats):
    """For one user: how many events each request has seen, and its targets."""
    found = {}
    for place, (_, visit, *_) in enumerate(events):
        opens_visit = place == 0 or events[place - 1][1] != visit
        asks = {
            "next-item": place > 0,
            "next-visit": place > 0 and opens_visit,
            "within-visit": not opens_visit,
            "next-period": not any(held[:place]),
            "live": True,
        }[task]
        later = events[place : place + 1]
        if task == "next-period":
            later = events[place:]
        elif opens_visit and task != "next-item":
            later = [event for event in events[place:] if event[1] == visit]
        own = set() if repeats else {event[0] for event in events[:place]}
        if held[place] and asks and (targets := {x[0] for x in later if x[3]} - own):
            found[place] = targets
    return found
