// The stub of the driver that a toolkit has for linking. Each of its functions fails in this way.

constexpr int STUB_LIBRARY = 34;

extern "C" int cuInit(unsigned) { return STUB_LIBRARY; }
extern "C" int cuDriverGetVersion(int*) { return STUB_LIBRARY; }
