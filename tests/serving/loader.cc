// Serves a SavedModel through the calls that TF Serving makes, with no Python and no XLA.
//
// Usage: loader VERSION_FOLDER
//
// Requests come on standard input and replies go to standard output. Each is a line with a length,
// then a NameAttrList of that many bytes, whose attributes are tensors. The name of a request is
// its signature. The name of a reply is its error, or empty.

#include <cstdlib>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "tensorflow/cc/saved_model/loader.h"

namespace tensorflow {
// Declared here, which spares the compiler the headers of XLA.
void DisableXlaCompilation();
}  // namespace tensorflow

namespace tf = tensorflow;

static tf::NameAttrList Answer(const tf::SavedModelBundle& model, const tf::NameAttrList& request) {
  const tf::SignatureDef& signature = model.GetSignatures().at(request.name());
  std::vector<std::pair<std::string, tf::Tensor>> feeds;
  for (const auto& [name, value] : request.attr()) {
    tf::Tensor tensor;
    if (!tensor.FromProto(value.tensor())) std::abort();
    feeds.emplace_back(signature.inputs().at(name).name(), tensor);
  }
  std::vector<std::string> names, fetches;
  for (const auto& [name, output] : signature.outputs()) {
    names.push_back(name);
    fetches.push_back(output.name());
  }

  tf::NameAttrList reply;
  std::vector<tf::Tensor> outputs;
  const auto status = model.GetSession()->Run(feeds, fetches, {}, &outputs);
  if (!status.ok()) {
    reply.set_name(status.ToString());
    return reply;
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    outputs[i].AsProtoField((*reply.mutable_attr())[names[i]].mutable_tensor());
  }
  return reply;
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  tf::DisableXlaCompilation();
  tf::SavedModelBundle model;
  const auto status = tf::LoadSavedModel({}, {}, argv[1], {"serve"}, &model);
  if (!status.ok()) {
    std::cerr << status.ToString() << std::endl;
    return 1;
  }
  for (std::string line; std::getline(std::cin, line);) {
    std::string bytes(std::stoul(line), '\0');
    std::cin.read(bytes.data(), bytes.size());
    tf::NameAttrList request;
    if (!request.ParseFromString(bytes)) return 2;
    bytes = Answer(model, request).SerializeAsString();
    std::cout << bytes.size() << '\n' << bytes << std::flush;
  }
}
