"""Ways to call an export. Each takes a signature's name and inputs, and returns NumPy arrays."""

import hashlib
import subprocess
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.core.framework.attr_value_pb2 import NameAttrList
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel


class Refused(Exception):
    """The export answered with an error."""


def meta_graph(folder):
    (graph,) = SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs
    return graph


class Client:
    """A subclass writes `run`, from arrays to arrays."""

    def __init__(self, folder):
        definitions = meta_graph(folder).signature_def
        self.signatures = {
            name: definitions[name] for name in sorted(definitions) if not name.startswith("__")
        }

    def __call__(self, signature, **inputs):
        declared = self.signatures[signature].inputs
        arrays = {
            name: np.array(values, tf.as_dtype(declared[name].dtype).as_numpy_dtype)
            for name, values in inputs.items()
        }
        return {name: decoded(values) for name, values in self.run(signature, arrays).items()}


class InTensorFlow(Client):
    """`tf.saved_model.load` in this process."""

    def __init__(self, folder):
        super().__init__(folder)
        self._model = tf.saved_model.load(str(folder))

    def run(self, signature, arrays):
        tensors = {name: tf.constant(x, tf.as_dtype(x.dtype)) for name, x in arrays.items()}
        try:
            outputs = self._model.signatures[signature](**tensors)
        except (tf.errors.InvalidArgumentError, TypeError) as error:
            raise Refused(str(error)) from error
        return {name: values.numpy() for name, values in outputs.items()}


class InLoader(Client):
    """TensorFlow's C++ loader, in a process of its own that ends with `close`."""

    def __init__(self, folder, program):
        super().__init__(folder)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen([program, folder], **pipes)

    def run(self, signature, arrays):
        tensors = {name: {"tensor": tf.make_tensor_proto(x)} for name, x in arrays.items()}
        request = NameAttrList(name=signature, attr=tensors).SerializeToString()
        self._process.stdin.write(b"%d\n%b" % (len(request), request))
        self._process.stdin.flush()
        length = self._process.stdout.readline()
        assert length, f"The loader ended with status {self._process.wait()}."
        reply = NameAttrList.FromString(self._process.stdout.read(int(length)))
        if reply.name:
            raise Refused(reply.name)
        return {name: tf.make_ndarray(value.tensor) for name, value in reply.attr.items()}

    def close(self):
        self._process.communicate()


def compile_loader(folder):
    """Builds loader.cc in `folder`, unless it is there already for this TensorFlow."""
    import fcntl  # Not on Windows, where nothing calls this.

    source, libraries = Path(__file__).with_name("loader.cc"), tf.sysconfig.get_lib()
    recipe = source.read_bytes() + f"{tf.__version__} {libraries}".encode()
    program = folder / hashlib.sha256(recipe).hexdigest()[:16]
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Test workers share the one build.
        if not program.exists():
            compiling = ["-O0", "-w", "-DNDEBUG", *tf.sysconfig.get_compile_flags()]
            linking = ["-l:libtensorflow_cc.so.2", f"-Wl,-rpath,{libraries}"]
            linking += tf.sysconfig.get_link_flags()
            subprocess.run(["g++", *compiling, source, *linking, "-o", folder / "new"], check=True)
            (folder / "new").rename(program)
    return program


def decoded(values):
    """Bytes as text. It raises on what is not UTF-8, which would corrupt the server's JSON."""
    return np.frompyfunc(bytes.decode, 1, 1)(values) if values.dtype == object else values
