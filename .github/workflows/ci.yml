name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          # The last is the default. The others are for .ci/platforms.
          python-version: |
            3.13
            3.12
            3.11
      - run: bash .ci/run

  tf-serving:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install --editable ".[dev]"
      - run: echo "$PWD/.github/bin" >> "$GITHUB_PATH"
      # This pulls the image, and fails where the tests would only skip.
      - run: tensorflow_model_server --version
      - run: pytest tests/serving/test_real_server.py

  slow:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # The last three are for examples/text_encoder.py, whose test is skipped without them.
      - run: pip install --editable ".[dev]" onnxruntime "tokenizers>=1" huggingface_hub
      - run: pytest -n 2 -m slow
