"""A toy learner: it ignores what it sees, and takes more often the actions after which the reward rose."""

import copy

import numpy as np

from rlhp.extend import Decision


class Habit:
    def __init__(self, n_actions):
        self.logits = np.zeros(n_actions)

    def act(self, observations, rng, masks=None):
        noise = (
            np.zeros((len(observations), 1)) if rng is None else rng.gumbel(size=(len(observations), len(self.logits)))
        )
        actions = (self.logits + noise).argmax(1)
        return Decision(actions, actions, self.logits[actions] - np.logaddexp.reduce(self.logits))

    def snapshot(self):
        return copy.copy(self)

    def arrays(self):
        return {"logits": self.logits}

    def load(self, arrays):
        self.logits = arrays["logits"]


class HabitLearner:
    def __init__(self, spec, settings, rng, weights_rng, xp):
        self.policy = Habit(spec.n_actions)

    def observe(self, transitions):
        self._transitions = transitions

    def update(self, reward, learning_rate, actor_lr_scale=1.0):
        rose = np.diff(reward(self._transitions), axis=0) > 0
        actions = self._transitions.actions[1:]
        self.policy.logits = (
            self.policy.logits + np.bincount(actions[rose], minlength=len(self.policy.logits)) / rose.size
        )
        return {"share_that_rose": float(rose.mean())}

    def state(self):
        return {}

    def restore(self, state):
        pass
