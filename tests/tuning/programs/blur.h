// The settings of blur.cu.
#pragma once

constexpr int kRadius = 3;
constexpr int kTaps = 2 * kRadius + 1;
constexpr int kBlockWidth = 8;
constexpr int kBlockHeight = 8;

inline int divUp(int a, int b) {
    return (a + b - 1) / b;
}
