"""Builds an ICINESS network that starts as the `prototypes` solution."""

import itertools
from collections.abc import Callable

import numpy as np

from tfzsl.classifier.terms.model import ModelTerm
from tfzsl.data.rows import Rows
from tfzsl.models import ICINESS
from tfzsl.models.chain import Chain
from tfzsl.models.kernel_regression import KERNEL_RIDGES, KERNEL_WIDTHS, KernelRidge, PrototypePredictor, full_rank
from tfzsl.models.linear_start import fit_scale_and_bias, start_as_linear
from tfzsl.models.statistics import moments
from tfzsl.pipelines.sampler import Sampler
from tfzsl.recipes.preparing import Prepared

MEASURED_SAMPLES = 4096


def linear_network(
    prepared: Prepared, model_for: Callable[[np.ndarray], ICINESS], max_rank: int, seed: int
) -> ModelTerm:
    """The class side becomes a fixed step that predicts prototypes, as section 3.4 of the paper allows."""
    rows, labels = prepared.samples.rows, prepared.samples.labels
    projection, predictor, prototypes = solved(prepared, max_rank)
    model = model_for(prototypes)
    pairs = Sampler(labels, MEASURED_SAMPLES, model.negatives, seed).chunk(0)
    projected = rows.read(pairs.indices[0]) @ projection.astype(np.float32)
    products = np.stack([np.sum(projected * prototypes[one], axis=1) for one in pairs.candidates[0].T], axis=1)
    start_as_linear(model, projection, *fit_scale_and_bias(products, least_squares=model.pair_loss == "regression"))
    return ModelTerm(model, prepared.sample_preparation, Chain([prepared.class_preparation, predictor]))


def solved(prepared: Prepared, max_rank: int) -> tuple[np.ndarray, PrototypePredictor, np.ndarray]:
    """Returns the samples' projection, the predictor, and its prototypes of the table's classes."""
    rows, labels, seen = prepared.samples.rows, prepared.samples.labels, prepared.samples.seen
    rank = min(full_rank(int(seen.sum()), rows.width), max_rank)
    regression = KernelRidge(prepared.vectors, moments(rows, labels, len(seen)), rank)
    settings = max(itertools.product(KERNEL_WIDTHS, KERNEL_RIDGES), key=lambda s: regression.leave_one_out_cosine(*s))
    predictor = PrototypePredictor(int(seen.sum()), prepared.vectors.shape[1], rank)
    projection = regression.solve(predictor, *settings)
    return projection, predictor, np.concatenate([predictor(block) for block in Rows(prepared.vectors).blocks()])
