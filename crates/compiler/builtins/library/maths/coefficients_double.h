// Written by coefficients.py. Polynomials start with the constant term.
//
// The parts of a constant sum to it. A short part has so few bits that its product
// with a small integer is exact. P is a minimax polynomial, and the power of two is its
// largest weighted error. `TABLE` declares a static array in constant memory.
#pragma once

// Parts of log(2), the first part short.
TABLE double LN2[] = {0x1.62e42fefa38p-1, 0x1.ef35793c7673p-45};

// Parts of log10(2), the first part short.
TABLE double LOG10_2[] = {0x1.34413509f78p-2, 0x1.fef311f12b358p-46};

// Parts of log2(e).
TABLE double LOG2_E[] = {0x1.71547652b82fep+0, 0x1.777d0ffda0d24p-56};

// Parts of log2(10).
TABLE double LOG2_10[] = {0x1.a934f0979a371p+1, 0x1.7f2495fb7fa6dp-53};

// Parts of 2/3.
TABLE double TWO_THIRDS[] = {0x1.5555555555555p-1, 0x1.5555555555555p-55};

// Parts of log(2 pi) / 2.
TABLE double LOG_ROOT_TWO_PI[] = {0x1.d67f1c864beb5p-1, -0x1.65b5a1b7ff5dfp-55};

// Parts of pi/2.
TABLE double HALF_PI[] = {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110};

// Parts of pi/2, all short but the last.
TABLE double SHORT_HALF_PI[] = {0x1.921fb544p+0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69,
                                0x1.b839a252049c1p-104};

// The signed digits of 1 / (2 pi), in base 2^26.
TABLE double INVERSE_TURN[] = {
    0x1.45f306p+23,  0x1.b9391p+24,   0x1.529fc2p+24,  0x1.d5f47dp+24,  0x1.34ddc1p+24,
    -0x1.24eb54p+23, 0x1.93c439p+24,  0x1.07f94p+20,   0x1.63abdfp+24,  -0x1.10ea79p+24,
    -0x1.1b7238p+23, -0x1.6f6c8bp+24, -0x1.1ff9b7p+24, 0x1.77504ep+23,  0x1.1921dp+24,
    -0x1.e214e4p+22, 0x1.62534ep+23,  0x1.f74412p+23,  -0x1.415a28p+23, -0x1.2edec6p+24,
    0x1.9c7027p+24,  -0x1.2e8207p+24, 0x1.3991dp+20,   0x1.8e60d5p+24,  -0x1.8c16c6p+23,
    -0x1.ee81d1p+24, -0x1.036bep+21,  -0x1.3801dap+24, -0x1.0fdp+13,    -0x1.9fc043p+24,
    -0x1.0ee74ap+24, -0x1.7d64b8p+24, -0x1.259302p+23, -0x1.86c1a8p+23, 0x1.36e9e8p+23,
    0x1.8fd9a8p+24,  -0x1.a015d3p+24, 0x1.d49eebp+24,  0x1.faf97cp+22,  0x1.7b3d08p+22,
    -0x1.8c10ecp+23, 0x1.4a4baap+24,  -0x1.404a05p+24, 0x1.1f8d5cp+22,  0x1.085603p+24};

// exp(r) = 1 + r + r^2 P(r) on [-0.354, 0.354], to 2^-55.2.
TABLE double EXP[] = {0x1.0000000000006p-1,  0x1.5555555555535p-3,  0x1.555555555188bp-5,
                      0x1.1111111119da4p-7,  0x1.6c16c18180669p-10, 0x1.a01a0172846b5p-13,
                      0x1.a0199f5a62eeep-16, 0x1.71de87ba97c8bp-19, 0x1.28aa085044dc9p-22,
                      0x1.ae76cce03dc14p-26};

// 2^r = 1 + r P(r) on [-0.5, 0.5], to 2^-57.4.
TABLE double EXP2[] = {0x1.62e42fefa39efp-1,  0x1.ebfbdff82c5a4p-3,  0x1.c6b08d704a122p-5,
                       0x1.3b2ab6fba01b3p-7,  0x1.5d87fe78a11f1p-10, 0x1.4309130ebe4d1p-13,
                       0x1.ffcbfc58e56e4p-17, 0x1.62bfc7d8c04e3p-20, 0x1.b52540ac4da4dp-24,
                       0x1.e61af21014e19p-28, 0x1.e944c8a67089dp-32};

// 2 atanh(s) = 2 s + s^3 P(s^2) on [0, 0.0294], to 2^-59.5.
TABLE double ATANH[] = {0x1.5555555555592p-1, 0x1.999999997ff29p-2, 0x1.24924941e01d6p-2,
                        0x1.c71c52156b17cp-3, 0x1.74663cb1747ddp-3, 0x1.39a1eedd68861p-3,
                        0x1.2f037d690e48bp-3};

// 2 atanh(s) = 2 s + 2/3 s^3 + s^5 P(s^2) on [0, 0.0294], to 2^-66.3.
TABLE double ATANH_TAIL[] = {0x1.9999999999b3p-2, 0x1.2492492457d83p-2, 0x1.c71c722d61583p-3,
                             0x1.745ce9e57dcp-3,  0x1.3b1eeb9a4b54cp-3, 0x1.0f7ff4e25c37bp-3,
                             0x1.0e423be8f00a9p-3};

// sin(r) = r + r^3 P(r^2) on [0, 0.654], to 2^-57.3.
TABLE double SIN[] = {-0x1.5555555555543p-3, 0x1.111111110ef43p-7,   -0x1.a01a019ae88aap-13,
                      0x1.71de347563d75p-19, -0x1.ae5d9c05563c9p-26, 0x1.5d58879120ba3p-33};

// cos(r) = 1 + r^2 P(r^2) on [0, 0.654], to 2^-63.1.
TABLE double COS[] = {-0x1.p-1,
                      0x1.5555555555545p-5,
                      -0x1.6c16c16c143bcp-10,
                      0x1.a01a019b66202p-16,
                      -0x1.27e4f72174a19p-22,
                      0x1.1ee951f3ce1b4p-29,
                      -0x1.8f60bdad3a8bp-37};

// tan(r) = r + r^3 P(r^2) on [0, 0.654], to 2^-54.7.
TABLE double TAN[] = {0x1.555555555544fp-2,   0x1.1111111122bf2p-3,   0x1.ba1ba1acc892fp-5,
                      0x1.664f4b0ac77e6p-6,   0x1.226dec971f189p-7,   0x1.d6de5bd356e3p-9,
                      0x1.7d1ea4661be73p-10,  0x1.39ea061d672a2p-11,  0x1.bc491660f325p-13,
                      0x1.4a7e3506864dfp-13,  -0x1.cf75182cccdcdp-15, 0x1.e363c24a38e9ep-14,
                      -0x1.ea1b5b966ab4ep-15, 0x1.933b5d999e10bp-16};

// asin(x) = x + x^3 P(x^2) on [0, 0.25], to 2^-55.9.
TABLE double ASIN[] = {0x1.555555555539p-3,  0x1.333333336e812p-4,  0x1.6db6db427a838p-5,
                       0x1.f1c72c38ce62bp-6, 0x1.6e89f4466b79fp-6,  0x1.1c6be12f9335bp-6,
                       0x1.c6fdcc229d668p-7, 0x1.8ec2b216e18f9p-7,  0x1.abd203c6a0658p-8,
                       0x1.3ff2c99c4763bp-6, -0x1.09d02737c2a62p-6, 0x1.056c617b1bd53p-5};

// atan(x) = x + x^3 P(x^2) on [0, 1], to 2^-55.0.
TABLE double ATAN[] = {
    -0x1.555555555544cp-2,  0x1.999999998411bp-3,  -0x1.2492491fa2362p-3, 0x1.c71c709e1f96bp-4,
    -0x1.745d02314438dp-4,  0x1.3b12b2ea7f49ap-4,  -0x1.11089d0881785p-4, 0x1.e1781738606d5p-5,
    -0x1.ad32b98e7dae2p-5,  0x1.7ee3f1c82949cp-5,  -0x1.4f45132313fc5p-5, 0x1.1715b9a179c3fp-5,
    -0x1.a7263b9da3331p-6,  0x1.162bba5cf0b2p-6,   -0x1.2cf6877c65eb2p-7, 0x1.f96a93e3d88ddp-9,
    -0x1.31286c79aa474p-10, 0x1.d3b76d4baa534p-13, -0x1.53e278ec2617ep-16};

// sinh(x) = x + x^3 P(x^2) on [0, 1], to 2^-61.5.
TABLE double SINH[] = {0x1.5555555555556p-3,  0x1.111111111104p-7,   0x1.a01a01a0318d3p-13,
                       0x1.71de3a4056d9ap-19, 0x1.ae646b4cd6e72p-26, 0x1.6118dfb1b1abbp-33,
                       0x1.b52ea7dbf9104p-41};

// erf(x) = 1 - 2^(x P(x)) on [0, 5.93], to 2^-53.0.
TABLE double ERF[] = {
    -0x1.a0be83d8d032cp+0,  -0x1.d63ed74995a63p-1,  -0x1.2fa7eecb11d8ap-3,  0x1.c4242cf6908bp-6,
    0x1.3c772719c42b2p-12,  -0x1.40bf8bbb020fep-9,  0x1.be615ac9c803p-11,   -0x1.3a235bea1fca1p-15,
    -0x1.85004b8137c9ep-14, 0x1.62cd393845468p-15,  -0x1.0deaec2466cefp-18, -0x1.59df3da177395p-18,
    0x1.d7a3234b0cdb6p-19,  -0x1.4c005f2f89857p-20, 0x1.1055ef9a2759fp-22,  -0x1.bf0bbbe299e8fp-27,
    -0x1.7846f362bf579p-27, 0x1.34404e493a1b4p-28,  -0x1.0b14ed1c47a4dp-30, 0x1.2bdddb41dd3c3p-33,
    -0x1.b66eb331176ddp-37, 0x1.7e897564d7644p-41,  -0x1.2fcbfef879ca7p-46};

// erfc(x) = exp(-x^2) u P(u - 1/2), where u = 3 / (3 + x) on [-0.401, 0.5], to 2^-53.7.
TABLE double ERFC[] = {
    0x1.6e9827d229d2dp-2,   0x1.2d882f67c6cf1p-1, 0x1.92ede1b27d895p-1,  0x1.a7e42c572890dp-1,
    0x1.4663f61214208p-1,   0x1.2506628e55bfep-2, -0x1.a7c53445dd5bbp-6, -0x1.091ed11612f1dp-3,
    -0x1.7f4bd33ef2fcdp-5,  0x1.82f67c433507ep-5, 0x1.2cc3239c32931p-5,  -0x1.53f92cc2d2efdp-6,
    -0x1.86c54738305b6p-6,  0x1.a85cb633ea914p-7, 0x1.ee4225637d98dp-7,  -0x1.60dccb94f7db5p-7,
    -0x1.2151abd298de6p-7,  0x1.36eeddddbfcbp-7,  0x1.ff21e1cd55aacp-9,  -0x1.b58630fef757dp-8,
    -0x1.6595570924d62p-11, 0x1.32b8e32bffbeep-9};

// log(gamma(2 + t)) = t (t + 1) P(t) on [-1, 1], to 2^-54.8.
TABLE double LOG_GAMMA[] = {
    0x1.b0ee6072093cep-2,   -0x1.9ae6509ea10b5p-4,  0x1.0e0c9df2935fcp-5,  -0x1.95ce223a97969p-7,
    0x1.4797485392905p-8,   -0x1.145121fc7c7eep-9,  0x1.dfebcfa072b1fp-11, -0x1.a96a3e94238e2p-12,
    0x1.7ed7300df1bbdp-13,  -0x1.5c86edaaf218p-14,  0x1.402f80e8f6c58p-15, -0x1.284b555633c91p-16,
    0x1.13db458435387p-17,  -0x1.027c6baf5cf05p-18, 0x1.e64b4057a1a77p-20, -0x1.c3cc0b51d3decp-21,
    0x1.a8adeb1c8591ap-22,  -0x1.c735e60c111fdp-23, 0x1.c1c019c9aa815p-24, -0x1.42c365002d56fp-26,
    0x1.76276fad1877p-28,   -0x1.0108cc96b9202p-25, 0x1.1aef049b57364p-26, 0x1.063f360985146p-27,
    -0x1.2ed73aedfedbdp-28, -0x1.a466dcb4c4bccp-29, 0x1.b4cb59b2ecd63p-30};

// Stirling's series = P(1 / x^2) / x on [0, 0.111], to 2^-58.3.
TABLE double STIRLING[] = {0x1.5555555555547p-4,   -0x1.6c16c16bb7b33p-9, 0x1.a01a002bfc49bp-11,
                           -0x1.3812d7f50054ap-11, 0x1.b92680b593107p-11, -0x1.f330301906379p-10,
                           0x1.8c30c8a638c61p-8,   -0x1.70577d074bbafp-6, 0x1.3d6e0b84aec1bp-4,
                           -0x1.88ff3f759c68fp-3,  0x1.e33b45b64d25ap-3};
