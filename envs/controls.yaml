# base.yaml, the models' libraries, and CuPy, for a job with a model that also renders with `cuda`.
# This torch runs on a CUDA GPU or on the CPU.
channels:
  - conda-forge
dependencies:
  - python=3.11.17
  - beautifulsoup4=4.15.0
  - click=8.5.0
  - fonttools=4.67.0
  - httpx=0.28.1
  - jinja2=3.1.6
  - llvmlite=0.50.0
  - markupsafe=3.0.4
  - matplotlib-base=3.11.2
  - numba=0.68.0
  - numpy=2.4.6
  - pillow=12.3.0
  - pyarrow=25.0.0
  - pydantic=2.14.1
  - rich=15.0.0
  - ruamel.yaml=0.19.1
  - scipy=1.17.1
  - tenacity=9.2.1
  - trimesh=5.1.1
  - pip=26.2.1
  - pip:
      - av==18.1.0
      - lz4==4.4.5
      - cupy-cuda13x==14.2.0
      - deflate==0.9.0
      - dracopy==2.2.0
      - fast-simplification==0.2.0
      - kornia-rs==0.2.0
      - mapbox-earcut==2.1.0
      - meshopt==0.1.0
      - openexr==3.5.5
      - torch==2.16.0
      - transformers==5.27.1
