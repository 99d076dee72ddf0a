"""The networks with random weights, and the differentiable renderer."""

import cv2
import numpy as np
import pytest
import torch

from app.common.arrays import convert_from_float, convert_to_channels_first, convert_to_float
from app.faces.face import FullImageRegion
from app.rendering.fields import FULL_IMAGE_LAYOUT, HEAD_LAYOUT, LAYOUTS, SKIN_LAYOUT
from app.rendering.mixing import mix_fields
from app.rendering.renderer import Renderer
from training.config.schema import RatingConfig
from training.models.backbones import MobileNetBackbone, SmallBackbone
from training.models.discriminator import FEATURE_WIDTHS
from training.models.rating_network import RatingNetwork
from training.models.renderer import render_edit
from training.models.segmenter import Segmenter


@pytest.fixture(scope="module")
def mobilenet():
    return MobileNetBackbone(pretrained=False)


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=list(LAYOUTS))
def test_differentiable_renderer_matches_the_application(model_set, collins_image, layout):
    image = np.asarray(collins_image)
    if layout == FULL_IMAGE_LAYOUT:
        region = FullImageRegion.from_image(image)
        layouts = [layout]
    else:
        region = model_set.detector.detect_faces(image)[0]
        layouts = [HEAD_LAYOUT, SKIN_LAYOUT]
    crop = region.crop_image(image, layout.window, layout.size)
    if layout != SKIN_LAYOUT:  # the application warps with a sharper filter
        crop = cv2.GaussianBlur(crop, (0, 0), 2)
    rng = np.random.default_rng(0)
    step_fields = {
        other.name: np.zeros((1, len(other.limits), other.size, other.size), "f")
        for other in layouts
    }
    for index, (low, high) in enumerate(layout.limits.values()):
        coarse_plane = rng.uniform(low / 2, high / 2, (5, 5)).astype("f")
        step_fields[layout.name][0, index] = cv2.resize(coarse_plane, (layout.size, layout.size))
    edit = mix_fields(region, [(step_fields, np.ones(1))], {})
    from_photo = np.linalg.inv(region.to_photo @ layout.window.create_pixel_transform(layout.size))
    expected = Renderer(crop, from_photo).render_edits([edit]).astype(int)

    planes = edit.skin_fields if layout == SKIN_LAYOUT else edit.head_fields
    inputs = convert_to_channels_first(convert_to_float(crop)), np.stack([*planes.values()])
    output = render_edit(*(torch.from_numpy(array)[None] for array in inputs), layout)
    actual = convert_from_float(output[0].permute(1, 2, 0).numpy(), np.uint8)

    interior = np.s_[12:-12, 12:-12]
    assert np.abs(expected - crop)[interior].mean() > 5
    assert np.abs(expected - actual)[interior].mean() < 0.6


def test_analytic_grad_cam_equals_autograd():
    config = RatingConfig(datasets=("set",), step_count=1, backbone="small")
    network = RatingNetwork(config, use_mirroring=False).eval()
    image = torch.rand(1, 3, 32, 32)
    features = network.backbone(image)[-1]
    [gradient] = torch.autograd.grad(network.predict_rating(features)[0], features)
    expected = (gradient.sum((2, 3), keepdim=True) * features).sum(1)
    torch.testing.assert_close(network(image)[2], expected)


def test_both_backbones_give_the_widths_that_the_discriminator_reads(mobilenet):
    for backbone in (mobilenet, SmallBackbone()):
        widths = tuple(features.shape[1] for features in backbone(torch.rand(2, 3, 32, 32)))
        assert widths == backbone.widths
        assert {index: widths[index] for index in FEATURE_WIDTHS} == FEATURE_WIDTHS


def test_early_mobilenet_stages_stay_frozen_in_training_mode(mobilenet):
    network = mobilenet.eval().train().network
    assert not network.bn1.training
    assert not network.conv_stem.weight.requires_grad
    assert [stage.training for stage in network.blocks] == [False] * 2 + [True] * 5


def test_segmenter_uses_every_trainable_parameter():
    segmenter = Segmenter(pretrained=False)
    [probabilities] = segmenter(torch.rand(2, 3, 32, 32))
    probabilities.sum().backward()
    assert probabilities.shape == (2, 2, 32, 32)
    for parameter in segmenter.parameters():
        assert (parameter.grad is not None) == parameter.requires_grad
