"""Keras 2 layers on GraphTensors. They work in any TF-GNN model, under its own set names."""

from tfgraphrec.layers.basics import MLP, AttributeSum, Dropout, NodeTable
from tfgraphrec.layers.clustered_top_k import ClusteredTopK
from tfgraphrec.layers.factors import UncertainTable
from tfgraphrec.layers.gcmc import BilinearDecoder, RatingConv, SideChannel
from tfgraphrec.layers.gmcf import AttributeNodes, Evidence, GraphMatching, PairwiseMLP
from tfgraphrec.layers.graphrec import AttentionPool, OpinionConv, OpinionMessages, PairMLP
from tfgraphrec.layers.lightgcn import LightConv
from tfgraphrec.layers.mix import Mix
from tfgraphrec.layers.neighbour_residuals import NeighbourResiduals
from tfgraphrec.layers.propagation import EdgeMatrix, pair_dots, propagate
from tfgraphrec.layers.ratings import RatingProfile, ResidualTaste, RidgeBiases
from tfgraphrec.layers.retrieval_head import RetrievalHead
from tfgraphrec.layers.spectrum import NodePrior, SpectralEvidence, Spectrum
from tfgraphrec.layers.tasks import (
    PairwiseRetrieval,
    PairwiseRows,
    SharedSoftmaxRetrieval,
    SoftmaxRows,
)
from tfgraphrec.layers.time_context import TimeContext
from tfgraphrec.layers.transgrec import BorrowedStates, Discriminator, FusedConv, TransferNetwork

__all__ = [
    "MLP",
    "AttentionPool",
    "AttributeNodes",
    "AttributeSum",
    "BilinearDecoder",
    "BorrowedStates",
    "ClusteredTopK",
    "Discriminator",
    "Dropout",
    "EdgeMatrix",
    "Evidence",
    "FusedConv",
    "GraphMatching",
    "LightConv",
    "Mix",
    "NeighbourResiduals",
    "NodePrior",
    "NodeTable",
    "OpinionConv",
    "OpinionMessages",
    "PairMLP",
    "PairwiseMLP",
    "PairwiseRetrieval",
    "PairwiseRows",
    "RatingConv",
    "RatingProfile",
    "ResidualTaste",
    "RetrievalHead",
    "RidgeBiases",
    "SharedSoftmaxRetrieval",
    "SideChannel",
    "SoftmaxRows",
    "SpectralEvidence",
    "Spectrum",
    "TimeContext",
    "TransferNetwork",
    "UncertainTable",
    "pair_dots",
    "propagate",
]
