// Runs a model with one float input through the plug-in, and prints the start of its first output.
//
//     c++ -std=c++17 run.cpp -I ORT/include -L ORT/lib -lonnxruntime -o run
//     ./run PREFIX/lib/libonnxruntime_ep_isolane.so model.onnx

#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <vector>

static const char *const PROVIDER = "IsolaneExecutionProvider";

static Ort::SessionOptions options_with_isolane(Ort::Env &env) {
    std::vector<Ort::ConstEpDevice> devices;
    for (const Ort::ConstEpDevice &device : env.GetEpDevices()) {
        if (std::strcmp(device.EpName(), PROVIDER) == 0) devices.push_back(device);
    }
    Ort::SessionOptions options;
    Ort::KeyValuePairs own;
    own.Add("threads", "2");
    options.SetIntraOpNumThreads(2);
    options.AppendExecutionProvider_V2(env, devices, own);

    // These two make the bits equal on every CPU. Leave them out if you want speed only.
    options.SetGraphOptimizationLevel(ORT_DISABLE_ALL);
    options.AddConfigEntry("session.disable_cpu_ep_fallback", "1");
    return options;
}

static void run(Ort::Env &env, const char *path) {
    Ort::Session model(env, path, options_with_isolane(env));

    std::vector<int64_t> shape = model.GetInputTypeInfo(0).GetTensorTypeAndShapeInfo().GetShape();
    std::replace(shape.begin(), shape.end(), int64_t{-1}, int64_t{1});
    Ort::AllocatorWithDefaultOptions allocator;
    Ort::Value input = Ort::Value::CreateTensor<float>(allocator, shape.data(), shape.size());
    std::fill_n(input.GetTensorMutableData<float>(), input.GetTensorTypeAndShapeInfo().GetElementCount(), 0.5f);

    const std::string names[] = {model.GetInputNames().at(0), model.GetOutputNames().at(0)};
    const char *input_name = names[0].c_str(), *output_name = names[1].c_str();
    std::vector<Ort::Value> outputs = model.Run(Ort::RunOptions(), &input_name, &input, 1, &output_name, 1);

    const size_t count = std::min<size_t>(4, outputs[0].GetTensorTypeAndShapeInfo().GetElementCount());
    for (size_t i = 0; i < count; i++) std::printf("%a\n", double{outputs[0].GetTensorData<float>()[i]});
}

int main(int argc, char **argv) {
    if (argc != 3) {
        std::fprintf(stderr, "usage: %s LIBRARY MODEL\n", argv[0]);
        return 2;
    }
    try {
        Ort::Env env;
        env.RegisterExecutionProviderLibrary(PROVIDER, argv[1]);
        run(env, argv[2]);
        // Only once everything that uses it is gone.
        env.UnregisterExecutionProviderLibrary(PROVIDER);
    } catch (const Ort::Exception &error) {
        std::fprintf(stderr, "error: %s\n", error.what());
        return 1;
    }
}
