"""RecTools' SASRec, made as quick on a CPU as its own extension points allow.

One block of 64, sampled softmax, and training until validation events stop improving.
"""

import copy
import time

import numpy as np
import torch
from pytorch_lightning import Callback, Trainer
from rectools.models import SASRecModel
from rectools.models.nn.transformers.negative_sampler import CatalogUniformSampler
from rectools.models.nn.transformers.similarity import DistanceSimilarityModule

from aftertaste.recommenders.adapters import RecTools

_VALIDATION_USERS = 4096
_MOST_EPOCHS = 300


class SharedNegatives(CatalogUniformSampler):
    """One draw of negatives for a whole batch, where RecTools draws for every position."""

    def get_negatives(self, batch_dict, lowest_id, highest_id, session_len_limit=None, **_):
        users, length = batch_dict["x"].shape
        drawn = torch.randint(lowest_id, highest_id, (self.n_negatives,))
        return drawn.expand(users, session_len_limit or length, -1)


class SharedSimilarity(DistanceSimilarityModule):
    """Shared negatives are scored by one matrix product, and need no copy for each position."""

    def _get_pos_neg_logits(self, session_embs, item_embs, candidate_item_ids):
        positive = (session_embs * item_embs[candidate_item_ids[..., 0]]).sum(-1, keepdim=True)
        return torch.cat([positive, session_embs @ item_embs[candidate_item_ids[0, 0, 1:]].T], -1)


class KeepBest(Callback):
    """Stops after `patience` epochs without a better validation NDCG, and restores the best."""

    def __init__(self, patience):
        self.patience, self.gains, self.history = patience, [], []

    def on_validation_batch_end(self, trainer, module, outputs, batch, batch_index):
        vectors = module.torch_model.encode_sessions(batch, module.item_embs)[:, -1]
        scores = vectors @ module.item_embs.T
        wanted = scores.gather(1, batch["y"])
        ranks = 1 + (scores.scatter_(1, batch["x"], -torch.inf) > wanted).sum(1)
        self.gains.append(1 / torch.log2(ranks + 1))  # uncut, since a cut at 10 is noisier

    def on_validation_epoch_end(self, trainer, module):
        self.history.append((float(torch.cat(self.gains).mean()), time.process_time()))
        self.gains = []
        since_best = len(self.history) - self.best_epoch
        if not since_best:
            self.weights = copy.deepcopy(module.torch_model.state_dict())
        trainer.should_stop = since_best >= self.patience

    def on_fit_end(self, trainer, module):
        module.torch_model.load_state_dict(self.weights)

    @property
    def best_epoch(self):
        return 1 + int(np.argmax([gain for gain, _ in self.history]))


def last_events(interactions):
    """For validation: the last training event of some users."""
    last = interactions.sort_values("datetime", kind="stable").groupby("user_id").tail(1)
    chosen = last.sample(min(len(last), _VALIDATION_USERS), random_state=0)
    return interactions.index.isin(chosen.index)


def trainer(patience):
    return Trainer(
        max_epochs=_MOST_EPOCHS,
        callbacks=[KeepBest(patience)],
        accelerator="cpu",
        num_sanity_val_steps=0,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )


def peer(length, batch, patience):
    """`length` is the longest history that it reads, and `batch` the users in one step."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    model = SASRecModel(
        n_blocks=1,
        n_heads=1,
        n_factors=64,
        dropout_rate=0.4,
        lr=0.002,
        session_max_len=length,
        batch_size=batch,
        loss="sampled_softmax",
        n_negatives=256,
        pos_encoding_kwargs={"use_scale_factor": True},
        negative_sampler_type=SharedNegatives,
        similarity_module_type=SharedSimilarity,
        get_val_mask_func=last_events,
        get_trainer_func=trainer,
        get_trainer_func_kwargs={"patience": patience},
    )
    return RecTools(model)


def progress(adapter):
    """The `KeepBest` of a fitted peer."""
    [found] = [each for each in adapter.fitted.fit_trainer.callbacks if isinstance(each, KeepBest)]
    return found
