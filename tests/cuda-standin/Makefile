# Run by env.sh, which sets BUILD.

WHEELS := nvidia-cuda-nvrtc==13.0.88 nvidia-cuda-runtime==13.0.96
OBJECTS := $(patsubst %.cpp,$(BUILD)/%.o,$(filter-out stub.cpp nvrtc.cpp cusparse.cpp,$(wildcard *.cpp)))
CXXFLAGS := -std=c++17 -O2 -g1 -fPIC -fcf-protection=none -Wall -Wextra -Werror \
	-DBUILD_FOLDER='"$(BUILD)"' -DSOURCE_FOLDER='"$(CURDIR)"'

all: $(BUILD)/stubs/libcuda.so $(BUILD)/lib/libnvrtc.so $(BUILD)/lib/libcusparse.so $(BUILD)/include

# It stays loaded, as its thread never ends.
$(BUILD)/lib/libcuda.so: $(OBJECTS)
	mkdir -p $(@D)
	g++ -shared -pthread -Wl,-z,nodelete,-soname,libcuda.so -o $@ $^ -ldl
	ln -sf libcuda.so $@.1

$(BUILD)/lib/libnvrtc.so $(BUILD)/lib/libcusparse.so: $(BUILD)/lib/lib%.so: $(BUILD)/%.o $(BUILD)/lib/libcuda.so
	rm -f $@
	g++ -shared -o $@ $< -L$(@D) -lcuda -ldl

$(BUILD)/stubs/libcuda.so: $(BUILD)/stub.o
	mkdir -p $(@D)
	g++ -shared -Wl,-soname,libcuda.so.1 -o $@ $<

$(BUILD)/%.o: %.cpp $(wildcard *.h) Makefile
	mkdir -p $(@D)
	g++ $(CXXFLAGS) -c -o $@ $<

# The real NVRTC, and the real headers where a toolkit has them.
$(BUILD)/include:
	python3 -m pip install --quiet --disable-pip-version-check --no-deps --upgrade --target $(BUILD)/nvrtc $(WHEELS)
	ln -s nvrtc/nvidia/cu13/include $@
