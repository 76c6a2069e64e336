"""Holdouts, request by request. An event is (item, visit, time, wanted), earliest first."""

from aftertaste.log.log import DAY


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


def next_visit_time(times, clock):
    if not times:
        return clock + 1
    days = sorted({time // DAY for time in times})
    expected = times[-1] + DAY * max((days[-1] - days[0]) // max(len(days) - 1, 1), 1)
    while expected // DAY <= clock // DAY:
        expected += DAY
    return expected
