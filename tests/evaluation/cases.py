"""What the tests of evaluation share."""

import numpy as np

from aftertaste.log.log import SECOND


def events_of(log):
    columns = log.user, log.item, log.rating, log.time // SECOND
    return list(zip(*(column.tolist() for column in columns), strict=True))


def pairs_of(links):
    return set(zip(links.users().tolist(), links.items.tolist(), strict=True))


class Constant:
    def fit(self, log):
        self.n_items = log.n_items

    def score(self, users):
        return np.zeros((len(users), self.n_items))


class Follower:
    """Scores what others chose just before or after the user's last item."""

    def fit(self, log):
        order = np.lexsort((log.time, log.user))
        user, item = log.user[order], log.item[order]
        same = user[1:] == user[:-1]
        self.steps = np.zeros((log.n_items, log.n_items), np.float32)
        np.add.at(self.steps, (item[:-1][same], item[1:][same]), 1)
        self.steps += self.steps.T + log.links.item_degrees / len(log)
        self.last = np.zeros(log.n_users, int)
        self.last[user] = item

    def score(self, users):
        return self.steps[self.last[users]]


def counting(base, **attributes):
    """A model like `base`, and the list that gains an entry whenever one is trained."""
    fits = []

    def fit(self, log):
        fits.append(len(log))
        base.fit(self, log)

    return type("Counted", (base,), {"fit": fit, **attributes}), fits
