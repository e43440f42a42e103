// Written by coefficients.py. Polynomials start with the constant term.
//
// The parts of a constant sum to it. A short part has so few bits that its product
// with a small integer is exact. P is a minimax polynomial, and the power of two is its
// largest weighted error. `TABLE` declares a static array in constant memory.
#pragma once

// Parts of log(2), the first part short.
TABLE float LN2[] = {0x1.62e4p-1f, 0x1.7f7d1cp-20f};

// Parts of log10(2), the first part short.
TABLE float LOG10_2[] = {0x1.344p-2f, 0x1.3509f8p-18f};

// Parts of log2(e).
TABLE float LOG2_E[] = {0x1.715476p+0f, 0x1.4ae0cp-26f};

// Parts of log2(10).
TABLE float LOG2_10[] = {0x1.a934fp+1f, 0x1.2f346ep-24f};

// Parts of 2/3.
TABLE float TWO_THIRDS[] = {0x1.555556p-1f, -0x1.555556p-26f};

// Parts of log(2 pi) / 2.
TABLE float LOG_ROOT_TWO_PI[] = {0x1.d67f1cp-1f, 0x1.0c97d6p-26f};

// Parts of pi/2.
TABLE float HALF_PI[] = {0x1.921fb6p+0f, -0x1.777a5cp-25f, -0x1.ee59dap-50f};

// Parts of pi/2, all short but the last.
TABLE double SHORT_HALF_PI[] = {0x1.921fb544p+0, 0x1.0b4611a626331p-34};

// Parts of pi/2.
TABLE double DOUBLE_HALF_PI[] = {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54};

// The signed digits of 1 / (2 pi), in base 2^26.
TABLE double INVERSE_TURN[] = {0x1.45f306p+23, 0x1.b9391p+24,   0x1.529fc2p+24, 0x1.d5f47dp+24,
                               0x1.34ddc1p+24, -0x1.24eb54p+23, 0x1.93c439p+24, 0x1.07f94p+20};

// exp(r) = 1 + r + r^2 P(r) on [-0.354, 0.354], to 2^-25.9.
TABLE float EXP[] = {0x1.fffffep-2f, 0x1.5554a2p-3f, 0x1.555704p-5f, 0x1.123308p-7f,
                     0x1.6b9546p-10f};

// 2^r = 1 + r P(r) on [-0.5, 0.5], to 2^-28.0.
TABLE float EXP2[] = {0x1.62e43p-1f, 0x1.ebfbd8p-3f,  0x1.c6af76p-5f,
                      0x1.3b30ap-7f, 0x1.5f0b84p-10f, 0x1.3fa232p-13f};

// 2 atanh(s) / log(2) = 2 LOG2_E[0] s + s P(s^2) on [0, 0.0294], to 2^-30.4.
TABLE float LOG2_TAIL[] = {0x1.39b486p-25f, 0x1.ec70e6p-1f, 0x1.27472p-1f, 0x1.ba182ep-2f};

// log(1 + f) = f + f^2 P(f) on [-0.293, 0.414], to 2^-27.8.
TABLE float LOG[] = {-0x1.fffff8p-2f, 0x1.55555p-2f,   -0x1.000432p-2f,
                     0x1.99a41ap-3f,  -0x1.5425c4p-3f, 0x1.226dfep-3f,
                     -0x1.0f3fa8p-3f, 0x1.0860b4p-3f,  -0x1.3846dp-4f};

// 2 atanh(s) = 2 s + s^3 P(s^2) on [0, 0.0294], to 2^-35.0.
TABLE float ATANH[] = {0x1.555554p-1f, 0x1.999bd4p-2f, 0x1.23f1ap-2f, 0x1.ec1e44p-3f};

// sin(r) = r + r^3 P(r^2) on [0, 0.654], to 2^-27.6.
TABLE float SIN[] = {-0x1.555542p-3f, 0x1.1105fep-7f, -0x1.98d94ep-13f};

// cos(r) = 1 + r^2 P(r^2) on [0, 0.654], to 2^-32.5.
TABLE float COS[] = {-0x1.p-1f, 0x1.555548p-5f, -0x1.6c0afp-10f, 0x1.998f3p-16f};

// tan(r) = r + r^3 P(r^2) on [0, 0.654], to 2^-25.1.
TABLE float TAN[] = {0x1.5554ap-2f,  0x1.113a5p-3f, 0x1.b3ef5ep-5f,
                     0x1.9b9ef2p-6f, 0x1.08fe8p-9f, 0x1.4890cp-7f};

// asin(x) = x + x^3 P(x^2) on [0, 0.25], to 2^-27.6.
TABLE float ASIN[] = {0x1.5555c8p-3f, 0x1.330206p-4f, 0x1.747b72p-5f, 0x1.8c415ep-6f,
                      0x1.5959a2p-5f};

// atan(x) = x + x^3 P(x^2) on [0, 1], to 2^-25.8.
TABLE float ATAN[] = {-0x1.5554dcp-2f, 0x1.9978eep-3f, -0x1.230ab2p-3f, 0x1.b4dffep-4f,
                      -0x1.355462p-4f, 0x1.61f8aep-5f, -0x1.0c260ap-6f, 0x1.7ec6a4p-9f};

// sinh(x) = x + x^3 P(x^2) on [0, 1], to 2^-25.3.
TABLE float SINH[] = {0x1.555598p-3f, 0x1.10f768p-7f, 0x1.ab3fdp-13f};

// erf(x) = x P(x^2) on [0, 1], to 2^-24.2.
TABLE float ERF_NEAR[] = {0x1.20dd74p+0f, -0x1.81266p-2f, 0x1.ce077cp-4f,
                          -0x1.b5937p-6f, 0x1.420828p-8f, -0x1.268bc2p-11f};

// erf(1 + t) = 1 - 2^P(t) on [0, 2.93], to 2^-25.9.
TABLE float ERF_FAR[] = {-0x1.558eaep+1f, -0x1.e752d2p+1f, -0x1.376cbap+0f,
                         -0x1.e53076p-5f, 0x1.abedacp-7f,  -0x1.b64348p-10f};

// erf(x) = 1 - 2^(x P(x)) on [0, 3.93], to 2^-24.6.
TABLE float ERF[] = {-0x1.a0be84p+0f,  -0x1.d63e6p-1f,   -0x1.2fc384p-3f, 0x1.c85c62p-6f,
                     -0x1.18e562p-12f, -0x1.deb332p-10f, 0x1.23d2bap-11f, -0x1.f464c2p-15f};

// erfc(x) = exp(-x^2) u P(u - 1/2), where u = 3 / (3 + x) on [-0.271, 0.5], to 2^-23.2.
TABLE float ERFC[] = {0x1.6e982ap-2f,  0x1.2d883ep-1f,  0x1.92ecbcp-1f,
                      0x1.a7ddfp-1f,   0x1.469e1ep-1f,  0x1.261b14p-2f,
                      -0x1.179322p-5f, -0x1.0f8f3ap-3f, 0x1.0e8e84p-7f};

// log(gamma(2 + t)) = t (t + 1) P(t) on [-1, 1], to 2^-25.4.
TABLE float LOG_GAMMA[] = {0x1.b0ee6p-2f,   -0x1.9ae64ap-4f,  0x1.0e0dd6p-5f,  -0x1.95d43p-7f,
                           0x1.472492p-8f,  -0x1.138f8ap-9f,  0x1.eecb5ap-11f, -0x1.bd956ep-12f,
                           0x1.131b54p-13f, -0x1.bcb622p-15f, 0x1.470efp-14f,  -0x1.433014p-15f};

// Stirling's series = P(1 / x^2) / x on [0, 0.111], to 2^-28.2.
TABLE float STIRLING[] = {0x1.555544p-4f, -0x1.6b701p-9f, 0x1.6d8efcp-11f};

// 2^r = 1 + r P(r) on [0, 1], to 2^-23.5.
TABLE float NATIVE_EXP2[] = {0x1.62e4bap-1f, 0x1.ebdb6ap-3f, 0x1.c91c0ep-5f, 0x1.277c3p-7f,
                             0x1.e968bp-10f};

// log2(1 + f) = f P(f) on [-0.293, 0.414], to 2^-24.3.
TABLE float NATIVE_LOG2[] = {0x1.715472p+0f, -0x1.7155bap-1f, 0x1.ec7b36p-2f, -0x1.70ba6cp-2f,
                             0x1.2599e2p-2f, -0x1.0017bap-2f, 0x1.e502b6p-3f, -0x1.2a3538p-3f};

// sin(r) = r + r^3 P(r^2) on [0, 2.47], to 2^-27.3.
TABLE float NATIVE_SIN[] = {-0x1.55554cp-3f, 0x1.110edap-7f, -0x1.9f70f2p-13f, 0x1.5dc94p-19f};

// The width of a piece of erf.
TABLE float ERF_STEP[] = {0x1.0a3d7p-2f};

// erf(j ERF_STEP + t) = P(t), to 2^-24.2. Term i is at 16 i + j.
TABLE float ERF_PIECES[] = {
    0x0.p+0f,         0x1.25c90ap-2f,   0x1.136772p-1f,   0x1.75c3ecp-1f,   0x1.b7a0f6p-1f,
    0x1.de364ap-1f,   0x1.f1fc5p-1f,    0x1.fad9d4p-1f,   0x1.fe53f8p-1f,   0x1.ff8564p-1f,
    0x1.ffe11p-1f,    0x1.fff922p-1f,   0x1.fffea8p-1f,   0x1.ffffc6p-1f,   0x1.fffff8p-1f,
    0x1.fffffep-1f,   0x1.20dd76p+0f,   0x1.0dfbb4p+0f,   0x1.b8d9dap-1f,   0x1.3a69bp-1f,
    0x1.87c308p-2f,   0x1.aa68f6p-3f,   0x1.956e1cp-4f,   0x1.50bc1cp-5f,   0x1.e89f58p-7f,
    0x1.35adecp-8f,   0x1.56e5d6p-10f,  0x1.4baa76p-12f,  0x1.183bep-14f,   0x1.9dabbp-17f,
    0x1.0ab65cp-19f,  0x1.2c6e9ep-22f,  -0x1.856a16p-18f, -0x1.18c724p-2f,  -0x1.ca79aep-2f,
    -0x1.ea79b4p-2f,  -0x1.976d9p-2f,   -0x1.152bd4p-2f,  -0x1.3c3d72p-3f,  -0x1.326cd2p-4f,
    -0x1.fc0fc4p-6f,  -0x1.6a467ep-7f,  -0x1.bdbb84p-9f,  -0x1.db47c8p-11f, -0x1.a802fcp-13f,
    -0x1.8cf6f4p-15f, -0x1.ba1d96p-17f, 0x1.3f611cp-18f,  -0x1.80ff54p-2f,  -0x1.375626p-2f,
    -0x1.0def1ap-3f,  0x1.6b873cp-5f,   0x1.2fcc5ep-3f,   0x1.52493cp-3f,   0x1.055164p-3f,
    0x1.3bafacp-4f,   0x1.379e66p-5f,   0x1.00cea6p-6f,   0x1.65bdeap-8f,   0x1.a875ecp-10f,
    0x1.af337p-12f,   0x1.7871aap-14f,  0x1.1b3326p-16f,  0x1.6ff2ecp-19f,  -0x1.75d248p-10f,
    0x1.0a2fb8p-3f,   0x1.75226p-3f,    0x1.21e52p-3f,    0x1.c632fap-5f,   -0x1.0edb8p-6f,
    -0x1.864d36p-5f,  -0x1.71b168p-5f,  -0x1.e41448p-6f,  -0x1.e44d9cp-7f,  -0x1.8a5c5ap-8f,
    -0x1.fe0cbp-10f,  -0x1.cb54d8p-11f, 0x1.086ecap-13f,  0x1.076b7ap-12f,  -0x1.269b6ep-12f,
    0x1.de6694p-4f,   0x1.423426p-4f,   0x1.eadc74p-10f,  -0x1.d561d8p-5f,  -0x1.13e106p-4f,
    -0x1.4cd7c6p-5f,  -0x1.169c1cp-7f,  0x1.3a1a04p-7f,   0x1.a3d576p-7f,   0x1.27424cp-7f,
    0x1.2c90bep-8f,   0x1.e18742p-10f,  0x1.3a7bd8p-11f,  0x1.5587bcp-13f,  0x1.37e05ep-15f,
    0x1.e2c6f6p-18f};
