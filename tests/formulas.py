"""Each recipe's objective, written out over dense matrices from the frames that it was given."""

import numpy as np
import torch
from support import dense
from worlds import latent_frames


class Formulas:
    """A method for each recipe. ``self.U`` is a block or knowledge, and ``self.s`` the settings."""

    def __init__(self, objective, data):
        self.objective, self.data, self.s = objective, data, objective.recipe.config
        self.frames = latent_frames(0)
        self.R = self.matrix(self.frames["interactions"], "rating")

    def __getattr__(self, name):
        found = self.objective.names[name]
        return (found() if callable(found) else dense(found.pairs, found.values)).double().cpu()

    def matrix(self, frame, column, domain="target"):
        own = self.data.domains[domain]
        rows = [
            ids.rows[ids.text.get_indexer(frame[key].astype(str))]
            for ids, key in ((own.users, "user_id"), (own.items, "item_id"))
        ]
        matrix = np.full(self.data.shape, np.nan)
        matrix[*rows] = frame[column]
        return torch.tensor(matrix)

    @property
    def likes(self):
        return self.matrix(self.frames["feedback"]["likes"], "rating")

    @property
    def books(self):
        return self.matrix(self.frames["domains"]["books"], "rating", "books")

    @property
    def trust(self):
        ids, edges = self.data.target.users.text, self.frames["user_graph"].astype(str)
        graph = torch.zeros(len(ids), len(ids), dtype=torch.float64)
        graph[ids.get_indexer(edges["source"]), ids.get_indexer(edges["target"])] = 1
        return graph

    def squared(self, R, scores, sigmoid=False):
        known = R[~R.isnan()]
        mean = known.mean()
        spread = known.std(correction=0)
        low = known.min()
        width = known.max() - known.min()
        predicted = mean + spread * scores
        if sigmoid:
            p = (mean - low) / width
            predicted = (
                low + width * (p.logit() + scores * spread / (width * p * (1 - p))).sigmoid()
            )
        return (((R - predicted) / spread) ** 2).nansum() / 2

    def one_class(self, R, scores, observed, unobserved):
        known = ~R.isnan()
        weights = torch.where(
            known, observed, unobserved * (known.any(0) & known.any(1)[:, None]).double()
        )
        return (weights * (known.double() - scores) ** 2).sum() / 2

    def shrink(self, R, U, V, floor=1, penalty=None, power=None):
        power = self.s["penalty_power"] if power is None else power
        counts = [(~R.isnan()).sum(side).clamp_min(floor) for side in (1, 0)]
        total = sum(
            ((n > 0) * n**power * (x**2).sum(1)).sum() for n, x in zip(counts, (U, V), strict=True)
        )
        return (penalty or self.s["penalty"]) * total / 2

    def mf(self, U=None):
        scores = biased(self.U if U is None else U, self.V)
        return self.squared(self.R, scores, self.s.get("link") == "sigmoid") + self.shrink(
            self.R, self.U, self.V
        )

    def bayesian_mf(self):
        return self.squared(self.R, biased(self.U, self.V)) + 25 * half_square(self.U, self.V)

    def tuned_mf(self):
        total = self.squared(self.R, biased(self.U, self.V))
        for x, table, features, axis in (
            (self.U, self.P, self.user_sources, 1),
            (self.V, self.Q, self.item_sources, 0),
        ):
            rated = (~self.R.isnan()).any(axis)[:, None]
            total += 25 * half_square(x - rated * features @ table, table)
        return total

    fusion = tuned_mf

    def machine(self, crosses):
        """From its definition: a weight for each feature, and an inner product for each two."""
        x_user = torch.cat([torch.eye(len(self.U)), self.user_side], 1)
        x_item = torch.cat([torch.eye(len(self.V)), self.item_side], 1)
        users, items = torch.cat([self.U, self.P]), torch.cat([self.V, self.Q])

        def alone(x, table):
            among = (table[:, :-1] @ table[:, :-1].T).triu(1) * crosses
            return x @ table[:, -1] + (x @ among * x).sum(1)

        between = x_user @ (users[:, :-1] @ items[:, :-1].T) @ x_item.T
        return self.squared(self.R, between + alone(x_user, users)[:, None] + alone(x_item, items))

    def fm(self):
        return (
            self.machine(True)
            + 25 * half_square(self.U, self.V)
            + 1000 * half_square(self.P, self.Q, self.C)
        )

    def svdfeature(self):
        counts = [(side != 0).sum(0).sqrt()[:, None] for side in (self.user_side, self.item_side)]
        features = self.s["feature_penalty"] * half_square(
            counts[0].sqrt() * self.P, counts[1].sqrt() * self.Q
        )
        return self.machine(False) + self.shrink(self.R, self.U, self.V) + features

    def bmfsi(self):
        scores = biased(self.U, self.V) + self.Wu @ self.item_side.T + self.user_side @ self.Wi.T
        return (
            self.squared(self.R, scores)
            + 25 * half_square(self.U, self.V)
            + 300 * half_square(self.Wu, self.Wi)
        )

    def cmf(self):
        source = self.squared(self.books, biased(self.U, self.V)) + self.shrink(
            self.books, self.U, self.V, 0
        )
        sides = sum(
            half_square((X - table @ own[:, :-1].T - own[:, -1])[X.any(1)][:, X.any(0)])
            for X, table, own in (
                (self.user_side, self.U, self.P),
                (self.item_side, self.V, self.Q),
            )
        )
        penalty = self.s["side_penalty"] * half_square(self.P, self.Q)
        return (
            self.mf() + self.s["source_weight"] * source + self.s["side_weight"] * sides + penalty
        )

    def sorec(self):
        into, out_of = self.trust.sum(0), self.trust.sum(1)[:, None]
        edges = self.trust * (into / (into + out_of)).sqrt()
        known = edges[edges > 0]
        p, spread = known.mean(), known.std(correction=0)
        predicted = (p.logit() + self.U @ self.Z.T * spread / (p * (1 - p))).sigmoid()
        social = half_square(((edges - predicted) / spread)[edges > 0])
        return (
            self.mf()
            + self.s["social_weight"] * social
            + self.s["trust_penalty"] * half_square(self.Z)
        )

    def rste(self):
        share = self.s["social_weight"]
        return self.mf((1 - share) * self.U + share * self.trust / 4 @ self.U)

    def socialmf(self):
        return self.mf() + self.s["social_weight"] * half_square(self.U - self.trust / 4 @ self.U)

    def tagicofi(self):
        return (
            self.mf()
            + self.s["tag_weight"] * (self.likeness * torch.cdist(self.U, self.U) ** 2).sum() / 2
        )

    def tif(self):
        known = self.R[~self.R.isnan()]
        predicted = known.mean() + known.std(correction=0) * biased(self.U, self.V)
        low, high = (self.matrix(self.frames["intervals"], end) for end in ("low", "high"))
        outside = (low - predicted).relu() + (predicted - high).relu()
        return (
            self.mf()
            + self.s["interval_weight"] * (outside**2).nansum() / known.var(correction=0) / 2
        )

    def itcf(self):
        likes = self.squared(self.likes, biased(self.W, self.V)) + self.shrink(
            self.likes, self.W, self.V, 0
        )
        return self.mf() + self.s["feedback_weight"] * likes

    def core(self, R, suffix="", weight=1):
        B, users, items = (getattr(self, name + suffix) for name in ("B", "user_bias", "item_bias"))
        centre = torch.eye(len(B)) if "identity" in self.objective.names else 0
        fit = self.squared(R, self.U @ B @ self.V.T + users + items.T) + self.s[
            "bias_penalty"
        ] * half_square(users, items)
        return weight * fit + self.s["core_penalty"] * half_square(B - centre)

    def tri_mf(self):
        return self.core(self.R) + self.shrink(self.R, self.U, self.V)

    def tcf_cmtf(self):
        weight = self.s["feedback_weight"]
        return (
            self.tri_mf()
            + self.core(self.likes, "2", weight)
            + weight * self.shrink(self.likes, self.U, self.V, 0)
        )

    def orthogonal_mf(self):
        return self.core(self.R) + self.s["pull"] * half_square(self.U - self.U0, self.V - self.V0)

    cst = orthogonal_mf

    def tcf_csvd(self):
        return self.orthogonal_mf() + self.core(self.likes, "2", self.s["feedback_weight"])

    def cocluster(self):
        return self.squared(self.R, self.U @ self.codebook @ self.V.T)

    cbt = cocluster

    def likelihood(self, R):
        table = self.B.view(self.U.shape[1], self.V.shape[1], 5)
        chances = torch.einsum("uk,klr,il->uir", self.U, table, self.V)[~R.isnan()]
        return -chances.gather(1, R[~R.isnan()].long()[:, None] - 1).log().sum()

    def mixture(self):
        smoothing = (
            self.s["smoothing"] * (self.U.log().sum() + self.V.log().sum())
            + 0.1 * self.B.log().sum()
        )
        return self.likelihood(self.R) - smoothing

    def rmgm(self):
        return self.mixture() + self.s["source_weight"] * self.likelihood(self.books)

    def popularity(self):
        return self.one_class(self.R, self.U @ self.V.T, 1.0, 1.0)

    def pmf(self):
        return self.one_class(self.R, self.U @ self.V.T, 1.0, 0.01) + 0.3 * half_square(
            self.U, self.V
        )

    def ials(self):
        return self.one_class(self.R, self.U @ self.V.T, 100.0, 1.0) + 30 * half_square(
            self.U, self.V
        )

    def lda(self, V=None):
        scores = self.U @ (self.topics if V is None else V).T
        return sum(
            self.one_class(R, scores, 1.0, 0.01) for R in (self.R, self.books)
        ) + 0.1 * half_square(self.U)

    def ctr_lda(self):
        return self.lda(self.V) + 2 * half_square(self.V - self.theta)

    swb, ctr_swb = lda, ctr_lda


def biased(U, V):
    return U[:, :-1] @ V[:, :-1].T + U[:, -1:] + V[:, -1]


def half_square(*tables):
    return sum((table**2).sum() for table in tables) / 2
