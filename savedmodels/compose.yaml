services:
  serving:
    # The image is built for amd64 only. CI loads the zoo on the TensorFlow of this tag.
    image: tensorflow/serving:${TF_SERVING_TAG:-2.20.0}
    entrypoint: tensorflow_model_server
    init: true
    command:
      - --port=8500
      - --rest_api_port=8501
      - --model_config_file=/models/models.config
      - --enable_batching=true
      - --batching_parameters_file=/models/batching.config
    # The server asks for no credentials, so only this machine may reach it.
    ports:
      - 127.0.0.1:8500:8500 # gRPC
      - 127.0.0.1:8501:8501 # REST
    volumes:
      - .:/models:ro
