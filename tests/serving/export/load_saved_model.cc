// Loads a SavedModel as TF Serving does, sends one encoded image, and prints each class and score.
#include <cstdio>

#include "tensorflow/cc/saved_model/loader.h"

namespace tf = tensorflow;

int main(int, char** argv) {
  tf::SavedModelBundle bundle;
  TF_CHECK_OK(tf::LoadSavedModel(tf::SessionOptions(), tf::RunOptions(), argv[1], {"serve"}, &bundle));
  const auto& signature = bundle.GetSignatures().at("serving_default");

  std::string image;
  TF_CHECK_OK(tf::ReadFileToString(tf::Env::Default(), argv[2], &image));
  tf::Tensor input(tf::DT_STRING, tf::TensorShape({1}));
  input.flat<tf::tstring>()(0) = image;

  std::vector<tf::Tensor> outputs;
  TF_CHECK_OK(bundle.session->Run({{signature.inputs().at("image_bytes").name(), input}},
                                  {signature.outputs().at("classes").name(), signature.outputs().at("scores").name()},
                                  {}, &outputs));
  for (int i = 0; i < outputs[0].NumElements(); ++i) {
    std::printf("%s\t%.8f\n", outputs[0].flat<tf::tstring>()(i).c_str(), outputs[1].flat<float>()(i));
  }
}
