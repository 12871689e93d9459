# The versions come from requirements.lock. Run `conda env create` in this directory.
name: refsep
channels:
  - conda-forge
dependencies:
  - python=3.14
  - pip
  - pip:
      - --constraint requirements.lock
      - --editable .[heic,raw,notebook,papers,dask]
      # For the tests.
      - nbclient
      - onnx
      - playwright
      - pytest
