# Trains the priors and networks: see docs/training.md. This directory is a DVC project of its own,
# so `dvc repro` and `dvc status` at the top level treat the models as plain inputs.
stages:
  train_prior:
    foreach: [50, 200]
    do:
      desc: Fit a Gaussian mixture to the patches of BSDS300 train (Springer and Weiss, section 3).
      cmd: cd .. && python -m refsep.experiments springer_weiss.priors ${item}
      deps: [../data/bsds300, ../refsep/experiments/springer_weiss/priors.py, ../refsep/prior]
      params:
        - ../params.yaml: [prior]
      outs:
        - ../build/priors/gmm${item}.npz: {cache: false, persist: true}
        - ../build/priors/gmm${item}.md: {cache: false, persist: true}

  train_sums:
    desc: Train the network for grey sums on BSDS300 train.
    cmd: cd .. && python -m refsep.experiments network.train sums
    deps:
      - ../data/bsds300/train
      - ../refsep/pretrained/gmm200.npz
      - ../refsep/guided/learned/sum_inputs.py
      - ../refsep/training
    params:
      - ../params.yaml: [network.sums]
    outs:
      # The package needs its weights even if a run fails.
      - ../refsep/pretrained/sums.onnx: {cache: false, persist: true}
      - ../refsep/pretrained/sums.md: {cache: false, persist: true}

  pack_photos:
    desc: Pack the photos and real pairs that the photo networks train on.
    cmd: cd .. && python -m refsep.experiments network.train photos pack
    deps: [../data/training, ../data/bsds300/train, ../data/with-truth, ../refsep/training/photos/packing.py]
    params:
      - ../params.yaml: [network.photos.photos, real_photos.training_scenes]
    outs:
      - ../build/photo_pack: {cache: false}

  train_semantic:
    desc: Train the photo model's automatic separation.
    cmd: cd .. && python -m refsep.experiments network.train photos semantic
    deps: [../build/photo_pack, ../refsep/training, ../refsep/pretrained/photo_backbones.onnx]
    params:
      - ../params.yaml: [network.photos.networks.semantic]
    outs:
      - ../refsep/pretrained/photo_semantic.onnx: {cache: false, persist: true}
      - ../refsep/pretrained/photo_semantic.md: {cache: false, persist: true}

  train_propagator:
    desc: Train the photo model's correction of the automatic separation, with simulated marks.
    cmd: cd .. && python -m refsep.experiments network.train photos propagator
    deps: [../build/photo_pack, ../refsep/training, ../refsep/pretrained/photo_semantic.onnx,
      ../refsep/pretrained/gmm50.npz, ../refsep/guided/learned/photos]
    params:
      - ../params.yaml: [network.photos.networks.propagator]
    outs:
      - ../refsep/pretrained/photo_propagator.onnx: {cache: false, persist: true}
      - ../refsep/pretrained/photo_propagator.md: {cache: false, persist: true}

  train_refiner:
    desc: Train the photo model's full-resolution refiner.
    cmd: cd .. && python -m refsep.experiments network.train photos refiner
    deps: [../build/photo_pack, ../refsep/training]
    params:
      - ../params.yaml: [network.photos.networks.refiner]
    outs:
      - ../refsep/pretrained/photo_refiner.onnx: {cache: false, persist: true}
      - ../refsep/pretrained/photo_refiner.md: {cache: false, persist: true}

  validate_real_photos:
    desc: Score the photo model on the validation photos, on which its constants are chosen.
    cmd: cd .. && python -m refsep.experiments real_photos.evaluate validation
    deps: [../data/with-truth, ../data/bsds300, ../refsep/pretrained, ../refsep/experiments/real_photos,
      ../refsep/evaluation, ../refsep/images, ../refsep/guided, ../refsep/prior, ../refsep/numerics]
    params:
      - ../params.yaml: [real_photos, intervals]
    outs:
      - ../results/metrics/real_photos_validation.json: {cache: false, persist: true}
