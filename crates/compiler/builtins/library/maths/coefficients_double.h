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

// exp(r) = 1 + r + r^2 P(r) on [-0.0221, 0.0221], to 2^-56.1.
TABLE double EXP_STEP[] = {0x1.0000000000006p-1, 0x1.555555547f3b8p-3, 0x1.5555555444331p-5,
                           0x1.111246b3bbb6bp-7, 0x1.6c1872b382bdp-10};

// log(1 + r) = r - r^2/2 + r^3 P(r) on [-0.0438, 0.0448], to 2^-62.6.
TABLE double LOG_STEP[] = {0x1.5555555555553p-2,  -0x1.fffffffffed66p-3, 0x1.99999999a17c2p-3,
                           -0x1.55555568298bep-3, 0x1.249248ee14d3fp-3,  -0x1.ffff35bb0513p-4,
                           0x1.c71d5d103fd34p-4,  -0x1.9b54cd8107cf7p-4, 0x1.745c9ec5d9e23p-4};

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

// The width of a piece of erf.
TABLE double ERF_STEP[] = {0x1.8f5c28f5c28f6p-2};

// erf(j ERF_STEP + t) = P(t), to 2^-53.7. Term i is at 16 i + j.
TABLE double ERF_PIECES[] = {0x0.p+0,
                             0x1.acc9d6797a30ep-2,
                             0x1.75c3ed60551eep-1,
                             0x1.cdd2ff0d13465p-1,
                             0x1.f1fc502e8c5ccp-1,
                             0x1.fd0512d84669ep-1,
                             0x1.ff85642c4a98dp-1,
                             0x1.fff12fd8aaf3fp-1,
                             0x1.fffea8e270f81p-1,
                             0x1.ffffe8d0c3df9p-1,
                             0x1.fffffed523094p-1,
                             0x1.fffffff4cdc61p-1,
                             0x1.ffffffffb0376p-1,
                             0x1.fffffffffe5ap-1,
                             0x1.fffffffffff99p-1,
                             0x1.fffffffffffffp-1,
                             0x1.20dd750429b6dp+0,
                             0x1.f036baf5eba24p-1,
                             0x1.3a69af200ba5ap-1,
                             0x1.25ef03552ac19p-2,
                             0x1.956e190d6b86dp-4,
                             0x1.9c8b40d885842p-6,
                             0x1.35ade42f21768p-8,
                             0x1.56fb7419ad00ep-11,
                             0x1.183b90085a9acp-14,
                             0x1.51d18cd42d6cp-18,
                             0x1.2c6cc34376da1p-22,
                             0x1.8a30b18c947e1p-27,
                             0x1.7d8f7ddca5a1cp-32,
                             0x1.1076b47b95f66p-37,
                             0x1.1f0f275a8c54ap-43,
                             0x1.be39131bd6c19p-50,
                             0x1.25f4667bb391p-47,
                             -0x1.830bf83ab2a2p-2,
                             -0x1.ea7be83c3b4c3p-2,
                             -0x1.57e70156d85d3p-2,
                             -0x1.3c3c46bdaae96p-3,
                             -0x1.923af8d31c038p-5,
                             -0x1.6a532203ecabfp-7,
                             -0x1.d42bb6cbf3c69p-10,
                             -0x1.b529b7bbe35e5p-13,
                             -0x1.286f8f6470031p-16,
                             -0x1.24ea0aa90141ep-20,
                             -0x1.a6c4c68869bebp-25,
                             -0x1.be6c7f59e65e7p-30,
                             -0x1.596bbe3328ef2p-35,
                             -0x1.9d4e2cdac8c55p-41,
                             -0x1.a40b6c07caff5p-46,
                             -0x1.812746b03d45dp-2,
                             -0x1.cc5aa4932eee5p-3,
                             0x1.6b8b89e93e734p-5,
                             0x1.54882c3da25f2p-3,
                             0x1.05502d80752bfp-3,
                             0x1.c6246354c10dp-5,
                             0x1.00ce83400057ep-6,
                             0x1.8d741af6a7642p-9,
                             0x1.af4bf8328a3d7p-12,
                             0x1.4cc10c2b9cb7ap-15,
                             0x1.7045533357ee2p-19,
                             0x1.26114a3430bbdp-23,
                             0x1.5443508e0efa3p-28,
                             0x1.1e247b246d987p-33,
                             0x1.5e9715ea044d1p-39,
                             0x1.397eaf3ad8da4p-45,
                             0x1.9d34fd005f3b5p-34,
                             0x1.5bccdae94d415p-3,
                             0x1.238b2fb996638p-3,
                             0x1.e0e9beb139574p-7,
                             -0x1.89a65f6e5cb4bp-5,
                             -0x1.34b638927853dp-5,
                             -0x1.e0271a25f4ca4p-7,
                             -0x1.d07ee0d0a4279p-9,
                             -0x1.2bfb31455fb35p-11,
                             -0x1.0b49ebc4b8d85p-14,
                             -0x1.4ea7a9638903cp-18,
                             -0x1.29c7f5ee826eep-22,
                             -0x1.7b8efbb0418c4p-27,
                             -0x1.5a615a2640ccfp-32,
                             0x1.908bbabe6abdep-40,
                             0x1.96a8b7f983899p-39,
                             0x1.ce2f2098027a8p-4,
                             0x1.4f65c61a1c2ddp-5,
                             -0x1.d8e8f9680616p-5,
                             -0x1.d0e7b72d5a55p-5,
                             -0x1.0fc0d196cd4p-7,
                             0x1.a235d2e90deb1p-7,
                             0x1.2756c59d5148p-7,
                             0x1.83fe3f4ddc4dbp-9,
                             0x1.35ae9b04d86acp-11,
                             0x1.455c3a8ee25e7p-14,
                             0x1.d2d206e272b6fp-18,
                             0x1.d2dde1a50bf9p-22,
                             0x1.49b2cc77a84adp-26,
                             0x1.4bb62b107cb6ap-31,
                             0x1.de75bd7c2ab4bp-37,
                             0x1.f102786d104abp-43,
                             0x1.a1e4183c874aap-24,
                             -0x1.9e96acf18b433p-5,
                             -0x1.780bf296aab22p-6,
                             0x1.2a8117da49ce2p-6,
                             0x1.189a39a005a02p-6,
                             0x1.cba5b9e7f88c2p-10,
                             -0x1.994b66037f0cfp-9,
                             -0x1.ca6a9e7e05552p-10,
                             -0x1.e4262caf32933p-12,
                             -0x1.356489ce76c38p-14,
                             -0x1.02cb3fcfb5633p-17,
                             -0x1.25b37515b154bp-21,
                             -0x1.cd654ffcfcfcp-26,
                             -0x1.2c17325273942p-30,
                             -0x1.973501da96b98p-31,
                             -0x1.27843ed3e7335p-32,
                             -0x1.b833a212cdd8cp-6,
                             -0x1.0d46beba3e4dcp-8,
                             0x1.34fffb74e996ap-6,
                             0x1.e66408b56ec1p-8,
                             -0x1.72de26edf60e4p-8,
                             -0x1.072b88bcd549dp-8,
                             -0x1.e87b121160ecep-15,
                             0x1.599cce07b7bdfp-11,
                             0x1.1c1dc77c51256p-12,
                             0x1.d19fa0a0c8f6ep-15,
                             0x1.d1a282a62bc76p-18,
                             0x1.30e957a62d46dp-21,
                             0x1.0ec931d75e2b7p-25,
                             0x1.4ce779806e297p-30,
                             0x1.1f1850ae028d4p-35,
                             0x1.5e9a551c05262p-41,
                             0x1.2bd37772e733p-16,
                             0x1.707d09afbb1d4p-7,
                             0x1.453b71a027cd5p-10,
                             -0x1.8e217acf1961p-8,
                             -0x1.7f8323c8ed997p-10,
                             0x1.9eaff2562f45dp-10,
                             0x1.70ab75395fe61p-11,
                             -0x1.3b5fd34bd5108p-14,
                             -0x1.d761e956c10aap-14,
                             -0x1.1424af89d0876p-15,
                             -0x1.58b5927b536d8p-18,
                             -0x1.19b57035b1d18p-21,
                             -0x1.3e0ee4ca95413p-25,
                             0x1.79bce04436a52p-28,
                             0x1.0ccd33ab99256p-25,
                             0x1.92863390238acp-27,
                             0x1.4d8b73c7a1b8fp-8,
                             -0x1.706e19d4b44f9p-13,
                             -0x1.fcd8a6f3f7917p-9,
                             0x1.1dffa04164dcdp-13,
                             0x1.a56745a3934d9p-10,
                             0x1.8fda5be50dc3dp-14,
                             -0x1.738f1e4b4eefp-12,
                             -0x1.5a51b058aa9c2p-14,
                             0x1.a798288e048acp-16,
                             0x1.f2ed815960b33p-17,
                             0x1.9d94d827374bp-19,
                             0x1.80c5eddc90c2fp-22,
                             0x1.c255df8a074d6p-26,
                             0x1.5c9c8c27f3f89p-30,
                             0x1.6f1425e46c7eap-35,
                             0x1.0b8a680bd8295p-40,
                             0x1.6289d4cdab60cp-11,
                             -0x1.04307fefe18a3p-9,
                             0x1.92ec7fee36a6fp-12,
                             0x1.12cd3fa591d0fp-10,
                             -0x1.fa374082fd834p-13,
                             -0x1.4e03708d79b67p-12,
                             0x1.5b2415af8a34ap-15,
                             0x1.ec28a4b2a9a1bp-15,
                             0x1.02585c74ac55fp-18,
                             -0x1.19cc57ab420fp-18,
                             -0x1.083056d00c755p-20,
                             0x1.fa21b90894ee3p-22,
                             0x1.c3ef2e3ba2858p-24,
                             -0x1.35ab4a68229f2p-23,
                             -0x1.6082b68317569p-21,
                             -0x1.079bcf4204e51p-22,
                             -0x1.8d3af950adffep-9,
                             0x1.645e92e3f3756p-13,
                             0x1.2fe5c980cde9fp-11,
                             -0x1.01063a350c8c8p-12,
                             -0x1.980835fc858c8p-13,
                             0x1.97fe4b924c2f4p-14,
                             0x1.54d3a7fe61e6p-15,
                             -0x1.0409df309c38ap-16,
                             -0x1.b64e760cabap-18,
                             0x1.0a20b0986ea4dp-21,
                             0x1.2a583f9386294p-21,
                             0x1.e551492a28af3p-24,
                             0x1.983533bcd7c6ep-27,
                             0x1.a114321399d9ep-31,
                             0x1.13faba7198ce9p-35,
                             0x1.e97959f58c5c4p-41,
                             0x1.098206cff652bp-8,
                             0x1.29b3edfacb4b2p-12,
                             -0x1.06e39db31a86bp-13,
                             -0x1.d678a7863d23cp-14,
                             0x1.66bf6e19a12dcp-14,
                             0x1.2cda711ee57c1p-16,
                             -0x1.bae8e7a328729p-16,
                             -0x1.eb54ae73c445cp-19,
                             0x1.84a6ba1e42d9dp-18,
                             -0x1.6eac63edd97f6p-19,
                             -0x1.1d1063999b08ep-18,
                             -0x1.792a80da0f6bep-18,
                             -0x1.0e82267cf43acp-20,
                             0x1.3592eb2e3e93fp-20,
                             0x1.631cf7a8f1be3p-18,
                             0x1.099208cdff011p-19,
                             -0x1.a39826a5f726ep-9,
                             -0x1.707271c38ca5fp-15,
                             -0x1.df0cc86fde3d6p-15,
                             0x1.ba0238b5d4b13p-15,
                             0x1.c11332d3e6a7dp-18,
                             -0x1.359e0fb45369fp-16,
                             0x1.1009bd41b958ap-19,
                             0x1.89e7a04311addp-19,
                             -0x1.99efef9cec3fcp-22,
                             -0x1.37399d6ade0adp-22,
                             0x1.2ff141a673fp-30,
                             0x1.07fcca18fe62p-26,
                             0x1.98e82cbe4f5ebp-29,
                             0x1.31984996d8fd1p-32,
                             0x1.0e1d56ae22354p-36,
                             0x1.308053b43b35ap-41};

// 2^(j / 16).
TABLE double EXP2_SIXTEENTHS[] = {0x1.p+0,
                                  0x1.0b5586cf9890fp+0,
                                  0x1.172b83c7d517bp+0,
                                  0x1.2387a6e756238p+0,
                                  0x1.306fe0a31b715p+0,
                                  0x1.3dea64c123422p+0,
                                  0x1.4bfdad5362a27p+0,
                                  0x1.5ab07dd485429p+0,
                                  0x1.6a09e667f3bcdp+0,
                                  0x1.7a11473eb0187p+0,
                                  0x1.8ace5422aa0dbp+0,
                                  0x1.9c49182a3f09p+0,
                                  0x1.ae89f995ad3adp+0,
                                  0x1.c199bdd85529cp+0,
                                  0x1.d5818dcfba487p+0,
                                  0x1.ea4afa2a490dap+0};

// Near 1 / (1 + j / 15), and short.
TABLE double LOG_INVERSES[] = {0x1.p+0,  0x1.ep-1, 0x1.cp-1, 0x1.bp-1, 0x1.9p-1, 0x1.8p-1,
                               0x1.7p-1, 0x1.6p-1, 0x1.5p-1, 0x1.4p-1, 0x1.3p-1, 0x1.2p-1,
                               0x1.2p-1, 0x1.1p-1, 0x1.1p-1, 0x1.p-1};

// The short first part of -log(LOG_INVERSES[j]).
TABLE double LOG_HIGHS[] = {0x0.p+0,
                            0x1.08598b59e4p-4,
                            0x1.1178e8227ep-3,
                            0x1.5bf406b544p-3,
                            0x1.f991c6cb3cp-3,
                            0x1.269621134ep-2,
                            0x1.522ae0738ap-2,
                            0x1.7fafa3bd81p-2,
                            0x1.af5295248dp-2,
                            0x1.e148a1a272p-2,
                            0x1.0ae76e2d058p-1,
                            0x1.269621134d8p-1,
                            0x1.269621134d8p-1,
                            0x1.43d9ff2f92p-1,
                            0x1.43d9ff2f92p-1,
                            0x1.62e42fefa38p-1};

// The second part.
TABLE double LOG_LOWS[] = {0x0.p+0,
                           -0x1.7e5dd7009902cp-46,
                           0x1.1ef78ce2d07f2p-45,
                           -0x1.27023eb68981cp-46,
                           -0x1.90d04cd7cc834p-44,
                           -0x1.1b61f10522625p-44,
                           0x1.ebe708164c759p-45,
                           0x1.46fb79bf6d4cbp-44,
                           -0x1.17cc552774458p-45,
                           0x1.b36537e3375b2p-44,
                           -0x1.82de51de06076p-44,
                           0x1.c93c1df5bb3b6p-44,
                           0x1.c93c1df5bb3b6p-44,
                           0x1.e267b0b7efae1p-44,
                           0x1.e267b0b7efae1p-44,
                           0x1.ef35793c7673p-45};
