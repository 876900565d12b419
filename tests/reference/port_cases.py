"""PyTorch's twins of the programs in examples/ports/."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class DoubleConv(nn.Sequential):
    def __init__(self, narrow: int, out: int) -> None:
        super().__init__(
            *(nn.Conv2d(narrow, out, 3, padding=1, bias=False, padding_mode="reflect"), nn.BatchNorm2d(out), nn.ReLU()),
            *(nn.Conv2d(out, out, 3, padding=1, bias=False), nn.BatchNorm2d(out), nn.ReLU()),
        )


class Up(nn.Module):
    def __init__(self, wide: int, out: int) -> None:
        super().__init__()
        self.up = nn.ConvTranspose2d(wide, out, 2, stride=2)
        self.conv = DoubleConv(wide, out)

    def forward(self, below: Tensor, skip: Tensor) -> Tensor:
        x = self.up(below)
        padded = F.pad(x, [0, skip.size(3) - x.size(3), 0, skip.size(2) - x.size(2)])
        return self.conv(torch.cat([skip, padded], 1))


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem, self.down1, self.down2 = DoubleConv(3, 4), DoubleConv(4, 8), DoubleConv(8, 16)
        self.up2, self.up1 = Up(16, 8), Up(8, 4)
        self.head = nn.Conv2d(4, 2, 1)

    def forward(self, x: Tensor) -> Tensor:
        full = self.stem(x)
        half = self.down1(F.max_pool2d(full, 2))
        quarter = self.down2(F.max_pool2d(half, 2))
        return self.head(self.up1(self.up2(quarter, half), full))


class Dcgan(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.generator = nn.Sequential(
            *(nn.ConvTranspose2d(8, 16, 4, bias=False), nn.BatchNorm2d(16), nn.ReLU()),
            *(nn.ConvTranspose2d(16, 8, 4, 2, 1, bias=False), nn.BatchNorm2d(8), nn.ReLU()),
            *(nn.ConvTranspose2d(8, 1, 4, 2, 1, bias=False), nn.Tanh()),
        )
        self.discriminator = nn.Sequential(
            *(nn.Conv2d(1, 8, 4, 2, 1, bias=False), nn.LeakyReLU(0.2)),
            *(nn.Conv2d(8, 16, 4, 2, 1, bias=False), nn.BatchNorm2d(16), nn.LeakyReLU(0.2)),
            *(nn.Conv2d(16, 1, 4, bias=False), nn.Sigmoid(), nn.Flatten(0)),
        )


def train_and_generate(gan: Dcgan, noise: Tensor) -> Tensor:
    for_generator = torch.optim.Adam(gan.generator.parameters(), 2e-4, (0.5, 0.999))
    for_discriminator = torch.optim.Adam(gan.discriminator.parameters(), 2e-4, (0.5, 0.999))
    count = len(noise)
    real = torch.linspace(0, 100, count * 256).reshape(count, 1, 16, 16).sin()
    yes, no = torch.ones(count), torch.zeros(count)
    gan.train()
    fake = gan.generator(noise)

    for_discriminator.zero_grad()
    F.binary_cross_entropy(gan.discriminator(real), yes).backward()
    F.binary_cross_entropy(gan.discriminator(fake.detach()), no).backward()
    for_discriminator.step()

    for_generator.zero_grad()
    F.binary_cross_entropy(gan.discriminator(fake), yes).backward()
    for_generator.step()

    gan.eval()
    return gan.generator(noise)


class SqueezeExcitation(nn.Module):
    def __init__(self, channels: int, squeezed: int) -> None:
        super().__init__()
        self.fc1, self.fc2 = nn.Conv2d(channels, squeezed, 1), nn.Conv2d(squeezed, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        summary = F.adaptive_avg_pool2d(x, 1)
        return x * F.hardsigmoid(self.fc2(F.relu(self.fc1(summary))))


class InvertedResidual(nn.Module):
    def __init__(self, narrow: int, wide: int, out: int, kernel: int, stride: int) -> None:
        super().__init__()
        self.residual = stride == 1 and narrow == out
        depthwise = nn.Conv2d(wide, wide, kernel, stride, kernel // 2, groups=wide, bias=False)
        self.block = nn.Sequential(
            nn.Sequential(nn.Conv2d(narrow, wide, 1, bias=False), nn.BatchNorm2d(wide, 0.001, 0.01), nn.Hardswish()),
            nn.Sequential(depthwise, nn.BatchNorm2d(wide, 0.001, 0.01), nn.Hardswish()),
            SqueezeExcitation(wide, wide // 4),
            nn.Sequential(nn.Conv2d(wide, out, 1, bias=False), nn.BatchNorm2d(out, 0.001, 0.01)),
        )

    def forward(self, x: Tensor) -> Tensor:
        result = self.block(x)
        if self.residual:
            result += x
        return result


class Permute(nn.Module):
    def __init__(self, *axes: int) -> None:
        super().__init__()
        self.axes = axes

    def forward(self, x: Tensor) -> Tensor:
        return x.permute(self.axes)


class ConvNextBlock(nn.Module):
    """In eval mode, where stochastic depth does nothing."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.layer_scale = nn.Parameter(torch.rand(channels, 1, 1))
        self.block = nn.Sequential(
            *(nn.Conv2d(channels, channels, 7, padding=3, groups=channels), Permute(0, 2, 3, 1)),
            *(nn.LayerNorm(channels, 1e-6), nn.Linear(channels, 4 * channels), nn.GELU()),
            *(nn.Linear(4 * channels, channels), Permute(0, 3, 1, 2)),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.layer_scale * self.block(x)


class LayerNorm2d(nn.LayerNorm):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.movedim(1, -1)).movedim(-1, 1)


def grad_cam(model: nn.Sequential, images: Tensor) -> Tensor:
    seen: list[Tensor] = []
    with model[5].register_forward_hook(lambda _layer, _inputs, output: seen.append(output)):
        scores = model(images).amax(1)
    maps = seen[0]

    slopes = torch.autograd.grad(scores.sum(), [maps])[0]
    weights = slopes.mean((2, 3), keepdim=True)
    coarse = F.relu((weights * maps).sum(1, keepdim=True))
    fine = F.interpolate(coarse, images.shape[2:], mode="bilinear")
    return fine / fine.amax((2, 3), keepdim=True).clamp_min(1e-12)


def case(
    model: nn.Module, shape: list[int], run: Callable[[Any, Tensor], Tensor] = nn.Module.__call__
) -> dict[str, Tensor]:
    ranges = {"weight": (0.5, 1.5), "bias": (-0.2, 0.2), "running_mean": (-0.2, 0.2), "running_var": (0.1, 0.5)}
    for norm in model.modules():
        if isinstance(norm, nn.BatchNorm2d | nn.LayerNorm):  # Fresh ones do next to nothing.
            for name, value in norm.state_dict().items():
                if name in ranges:
                    value.uniform_(*ranges[name])
    state = {key: value.clone() for key, value in model.state_dict().items()}
    x = torch.randn(shape)
    return state | {"input": x, "output": run(model.eval(), x)}


def ports() -> Iterator[tuple[str, dict[str, Tensor]]]:
    torch.manual_seed(0)
    yield "unet", case(UNet(), [2, 3, 14, 17])
    yield "dcgan", case(Dcgan(), [6, 8, 1, 1], train_and_generate)
    blocks = nn.Sequential(InvertedResidual(8, 32, 12, 3, 2), InvertedResidual(12, 32, 12, 5, 1))
    yield "mobilenet_v3", case(blocks, [2, 8, 11, 11])
    convnext = nn.Sequential(nn.Conv2d(3, 12, 4, 4), ConvNextBlock(12), LayerNorm2d(12, 1e-6))
    yield "convnext", case(convnext, [2, 3, 24, 20])
    classifier = nn.Sequential(
        *(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(8, 16, 3), nn.ReLU()),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, 10)),
    )
    yield "grad_cam", case(classifier, [2, 3, 16, 18], grad_cam)
