// What g++ gets in place of the toolkit's header. The real NVRTC has read the real one first.
#pragma once

typedef standin::Half __half;
inline float __half2float(__half value) { return value; }
inline __half __float2half(float value) { return value; }
