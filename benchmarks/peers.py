"""Other libraries on our splits. It runs in their environment: `peers.py TASK FOLDER`.

FOLDER holds split.npz, and gets result.json. Each task imports only its own library.
"""

import itertools
import json
import os
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

os.environ |= {"DGLBACKEND": "pytorch", "OPENBLAS_NUM_THREADS": "1", "TQDM_DISABLE": "1"}

import numpy as np
import scipy.sparse as sp

Split = Any
Result = dict[str, Any]


def matrix(split: Split, part: str) -> sp.csr_matrix:
    user, item = split[f"{part}_user"], split[f"{part}_item"]
    return sp.csr_matrix((np.ones(len(user), np.float32), (user, item)), tuple(split["shape"]))


def peak_mb() -> int:
    """Of this process, on Linux. `getrusage` would start from the peak of its parent."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) // 1024


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def cornac_gcmc(split: Split) -> Result:
    """The paper's sizes. Two run lengths are timed, so that set-up drops out.

    With a validation part, it is timed until it stops by itself.
    """
    import cornac

    def rows(part: str) -> list[tuple]:
        columns = (split[f"{part}_{name}"].tolist() for name in ("user", "item", "value"))
        return list(zip(*columns, strict=True))

    train = cornac.data.Dataset.from_uir(rows("train"))
    maps = {"global_uid_map": train.uid_map, "global_iid_map": train.iid_map}
    settings = {
        "gcn_agg_accum": str(split.get("accumulation", "stack")),
        "seed": 0,
        "verbose": False,
    }
    if "valid_user" in split:
        valid = cornac.data.Dataset.build(rows("valid"), exclude_unknowns=True, **maps)
        return {"seconds": seconds(lambda: cornac.models.GCMC(**settings).fit(train, valid))}
    # Its fit fails without validation data, so it gets some that it reads once per run.
    valid, most = cornac.data.Dataset.build(rows("train")[:100], **maps), int(split["epochs"])

    def run(epochs: int) -> float:
        model = cornac.models.GCMC(max_iter=epochs + 1, train_valid_interval=epochs, **settings)
        return seconds(lambda: model.fit(train, valid))

    run(1)
    return {"seconds": (run(most + 2) - run(2)) / most}


def pyg_lightgcn(split: Split) -> Result:
    """64 wide, 3 layers, BPR, batch 8,192, on a prenormalised CSR matrix: one of 12 steps."""
    import torch
    from torch_geometric.nn.models import LightGCN

    picks = matrix(split, "train")
    users, items = picks.shape
    whole = sp.bmat([[None, picks], [picks.T, None]], "csr")
    scale = sp.diags(np.maximum(whole.sum(1).A1, 1) ** -0.5)
    whole = (scale @ whole @ scale).astype(np.float32).tocsr()
    adjacency = torch.sparse_csr_tensor(whole.indptr, whole.indices, whole.data, whole.shape)
    model = LightGCN(users + items, 64, 3, normalize=False)
    optimizer = torch.optim.Adam(model.parameters(), 0.001)
    pairs = torch.tensor(np.stack([split["train_user"], split["train_item"] + users])).long()

    def steps(count: int) -> None:
        for _ in range(count):
            good = pairs[:, torch.randint(pairs.shape[1], (8192,))]
            bad = torch.stack([good[0], users + torch.randint(items, (8192,))])
            both = torch.cat([good, bad], 1)
            optimizer.zero_grad()
            model.recommendation_loss(
                *model(adjacency, both).chunk(2), node_id=both.unique()
            ).backward()
            optimizer.step()

    steps(2)
    return {"seconds": seconds(lambda: steps(12)) / 12}


def implicit_lists(split: Split) -> Result:
    """The time of the top 20 of every user, without their seen items."""
    from implicit.als import AlternatingLeastSquares

    picks = matrix(split, "train")
    width = int(split["width"])
    model = AlternatingLeastSquares(width, 50, alpha=50, iterations=3, random_state=0)
    model.fit(picks, show_progress=False)
    users = np.arange(picks.shape[0])
    times = [seconds(lambda: model.recommend(users, picks, N=20)) for _ in range(3)]
    return {"seconds": float(np.median(times))}


def implicit_als(split: Split) -> Result:
    """Top-20 lists, and the time of their fit. It is tuned on the validation part beforehand."""
    from implicit.als import AlternatingLeastSquares

    def lists(picks: sp.csr_matrix, users: np.ndarray, alpha: int, penalty: int) -> np.ndarray:
        model = AlternatingLeastSquares(width, regularization=penalty, alpha=alpha, random_state=0)
        times.append(seconds(lambda: model.fit(picks, show_progress=False)))
        return model.recommend(users, picks[users], N=20)[0]

    train, valid = matrix(split, "train"), matrix(split, "valid")
    judges, width, times = np.flatnonzero(valid.getnnz(1))[::3], int(split["width"]), []

    def recall(setting: tuple[int, int]) -> float:
        hits = valid[judges[:, None], lists(train, judges, *setting)].sum(1).A1
        return float(np.mean(hits / valid.getnnz(1)[judges]))

    best = max(itertools.product((2, 10, 50), (30, 100)), key=recall)
    return {
        "setting": best,
        "lists": lists(train + valid, np.arange(train.shape[0]), *best).tolist(),
        "seconds": times[-1],
    }


def myfm_ratings(split: Split) -> Result:
    """A Gibbs-sampled factorisation machine of rank 10 on ids, attributes and the trust graph.

    With the setting "neighbours" it also reads who rated what, and with "dates" a rating's day and,
    for each of the "windows" that we read, which of its user's periods of that length it is in.
    """
    import myfm

    def unit(rows: sp.csr_matrix) -> sp.csr_matrix:
        return sp.diags(np.maximum(rows.getnnz(1), 1) ** -0.5) @ rows

    (users, items), links, rated = split["shape"], split["links"], matrix(split, "train")
    trust = sp.csr_matrix((np.ones(len(links)), links.T), (users, users))
    tables, groups = [], []
    for side, count, neighbours in (("user", users, rated), ("item", items, rated.T.tocsr())):
        fields = split[f"{side}_fields"]
        lists = (split[f"{side}_{name}"] for name in ("value", "token", "splits"))
        parts = [sp.identity(count), sp.csr_matrix(tuple(lists), (count, fields.sum()))]
        parts += [unit(trust)] * (side == "user" and trust.nnz > 0)
        parts += [unit(neighbours)] * bool(split.get("neighbours"))
        tables.append(sp.hstack(parts, "csr"))
        groups += [count, *fields, *(part.shape[1] for part in parts[2:])]

    def periods(part: str) -> list[np.ndarray]:
        user, when = split[f"{part}_user"].astype(np.int64), split[f"{part}_time"]
        return [when // 86400, *((user << 32) + when // max(x, 1) for x in split["windows"])]

    def one_hot(keys: np.ndarray, known: np.ndarray) -> sp.csr_matrix:
        rows = np.flatnonzero(np.isin(keys, known))
        cells = rows, np.searchsorted(known, keys[rows])
        return sp.csr_matrix((np.ones(len(rows)), cells), (len(keys), len(known)))

    known = [np.unique(x) for x in periods("train")] if split.get("dates") else []

    def inputs(part: str) -> tuple[sp.csr_matrix, list]:
        ids = split[f"{part}_user"], split[f"{part}_item"]
        times = (
            list(map(one_hot, periods(part), known)) if known else [sp.csr_matrix((len(ids[0]), 0))]
        )
        blocks = [myfm.RelationBlock(x, table) for x, table in zip(ids, tables, strict=True)]
        return sp.hstack(times, "csr"), blocks

    ratings, (train_days, train), test = split["train_value"], inputs("train"), inputs("test")
    # Its priors suit ratings that spread over a few units.
    scale, bounds = float(ratings.std()), (ratings.min(), ratings.max())
    total, kept, curve = np.zeros(len(split["test_user"])), 0, []

    # Averaging as it goes spares the gigabytes that keeping every sample takes.
    def average(step: int, sample: Any, *_: Any) -> tuple[bool, None]:
        nonlocal total, kept
        if step >= 10:
            total, kept = total + sample.predict_score(*test), kept + 1
            errors = np.clip(scale * total / kept, *bounds) - split["test_value"]
            curve.append([time.process_time() - start, float(np.sqrt(np.mean(errors**2)))])
        return False, None

    start = time.process_time()  # It has one thread.
    myfm.MyFMRegressor(rank=10, random_seed=int(split.get("seed", 0))).fit(
        train_days,
        ratings.astype(float) / scale,
        X_rel=train,
        group_shapes=[int(size) for size in (*map(len, known), *groups) if size],
        n_iter=200,
        n_kept_samples=1,
        callback=average,
    )
    return {"seconds": curve[-1][0], "rmse": curve[-1][1], "curve": curve}


def rectools_sasrec(split: Split) -> Result:
    """SASRec with a full softmax, for "minutes" or until five checks in a row bring no gain.

    Its curve has the seconds of training and the NDCG@10 of each user's one test row.
    """
    import pandas as pd
    from pytorch_lightning import seed_everything
    from rectools.dataset import Dataset
    from rectools.models import SASRecModel

    train, test = (
        pd.DataFrame({f"{x}_id": split[f"{part}_{x}"] for x in ("user", "item")})
        for part in ("train", "test")
    )
    # The rows are in order, and equal times must not lose it.
    dataset = Dataset.construct(
        train.assign(weight=1, datetime=pd.to_datetime(train.index, unit="s"))
    )
    # It scores padding too, so a window longer than nearly all histories would only slow it.
    window = int(min(train["user_id"].value_counts().quantile(0.9), 200))
    seed_everything(0)
    model = SASRecModel(n_heads=1, n_factors=64, session_max_len=window, loss="softmax", lr=0.003)
    curve: list[tuple[float, float]] = []
    spent = 0.0
    while spent + spent / max(len(curve), 1) < 60 * split["minutes"]:
        spent += seconds(lambda: model.fit_partial(dataset, 2, 2))
        lists = model.recommend(test["user_id"], dataset, 10, True, on_unsupported_targets="ignore")
        curve.append((spent, (1 / np.log2(1 + lists.merge(test)["rank"])).sum() / len(test)))
        if len(curve) - np.argmax([ndcg for _, ndcg in curve]) > 5:
            break
    return {"curve": curve}


def faiss_ivf(split: Split) -> Result:
    """The time of a top 10 from an inverted file that is probed until it keeps "recall" of it."""
    import faiss

    keys, queries = split["keys"], split["queries"]
    (count, width), metric = keys.shape, faiss.METRIC_INNER_PRODUCT
    index = faiss.index_factory(width, f"IVF{int(count**0.5)},Flat", metric)
    index.train(keys)
    index.add(keys)
    tenth = faiss.knn(queries, keys, 10, metric)[0][:, -1:]
    while (index.search(queries, 10)[0] >= tenth - 1e-6).mean() < split["recall"]:
        index.nprobe += index.nprobe // 4 + 1

    def median(batches: list[np.ndarray]) -> float:
        return float(np.median([seconds(lambda x=x: index.search(x, 10)) for x in batches]))

    return {"1": median(np.split(queries[:64], 64)), "256": median([queries[:256]] * 5)}


if __name__ == "__main__":
    task, folder = sys.argv[1], Path(sys.argv[2])
    result = globals()[task](dict(np.load(folder / "split.npz")))
    result["peak_mb"] = peak_mb()
    (folder / "result.json").write_text(json.dumps(result))
