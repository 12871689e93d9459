# Every constant and seed of the experiments. dvc.yaml says which stage reads which.

# An archive's `sha256` is that of the `sha256sum` listing of the extracted files, sorted by name.
data:
  bsds300:
    archive:
      url: https://www2.eecs.berkeley.edu/Research/Projects/CS/vision/bsds/BSDS300-images.tgz
      local_copy: BSDS300-images.tgz
      members: {'.*/(train|test)/(\d+\.jpg)': '\1/\2'}
      sha256: [55825503662b05aa6229130e800d1cc42a97ca2a04e2bcb54054551337fa0c5c]
  springer-weiss:
    files:
      construction_worker.png:
        url: https://raw.githubusercontent.com/ofersp/refsep/727d683bedad289f6622cfe3eccfa73518016462/examples/construction_worker.png
        sha256: b090545e317c9e73f2a6bb96adab3afd82a2496456c48e7c6c575a3d5fb808bb
      construction_worker_L1.png:
        url: https://raw.githubusercontent.com/ofersp/refsep/727d683bedad289f6622cfe3eccfa73518016462/examples/construction_worker_L1.png
        sha256: fa8b0476681997ac0e61b04d9986806140f0e9307279d290da97002fef79f2ba
      construction_worker_L2.png:
        url: https://raw.githubusercontent.com/ofersp/refsep/727d683bedad289f6622cfe3eccfa73518016462/examples/construction_worker_L2.png
        sha256: 83613c7007c2bcd08049a86b3c923dc7bbe6ad900a01835e7efdf2a7ee77f469
      construction_worker_annot.mat:
        url: https://raw.githubusercontent.com/ofersp/refsep/727d683bedad289f6622cfe3eccfa73518016462/examples/construction_worker_annot.mat
        sha256: 93ee4e8c56ab4b3c1e351ac9fb44f69e5d9a4fb19cc4ed53467bb74ab4cfd220
      window_disp.png:
        url: https://raw.githubusercontent.com/ofersp/refsep/727d683bedad289f6622cfe3eccfa73518016462/examples/window_disp.png
        sha256: 819a83d2cfa82dd82a6359a44d2cac74142cd7f7eac8169ac69720f3ba5fa099
      window_disp_L1.png:
        url: https://raw.githubusercontent.com/ofersp/refsep/727d683bedad289f6622cfe3eccfa73518016462/examples/window_disp_L1.png
        sha256: a55c47c1b9a8c55c41d30d1358d46effc1bb90ffa9437b8f5d3df142ed8c5c99
      window_disp_L2.png:
        url: https://raw.githubusercontent.com/ofersp/refsep/727d683bedad289f6622cfe3eccfa73518016462/examples/window_disp_L2.png
        sha256: d68211e5b1a1cbd081f95dd77ede8789353085a6abd4688fb08e1d111d0f9e72
      window_disp_annot.mat:
        url: https://raw.githubusercontent.com/ofersp/refsep/727d683bedad289f6622cfe3eccfa73518016462/examples/window_disp_annot.mat
        sha256: 8601ec7176b6f12f4d9a1e189016bddc698dcf3470e7661ebe05694f7a564f29
  polarizer:
    files:
      renoir_1.jpg:
        url: https://raw.githubusercontent.com/yossigandelsman/DoubleDIP/4f12629c740402a57776f070b99e9aee880daf1f/images/input1.jpg
        sha256: d3b939e7f335e94fd6b5efaf1f7dbaa64266dede1f930dc3d8520b50f7e7c5ff
      renoir_2.jpg:
        url: https://raw.githubusercontent.com/yossigandelsman/DoubleDIP/4f12629c740402a57776f070b99e9aee880daf1f/images/input2.jpg
        sha256: fe451f5c67ec8e56b9f5596d24353acd0a3e248acccb81d1767edf13d920697a
      pipes_mosaic.png:
        url: https://raw.githubusercontent.com/ChenyangLEI/polarization-reflection-removal/38272cccb80240676b54523e46c7dfebc1cfbcf2/demo/IMG_0287.png
        sha256: c41b06c7cac26cf9b0fc25c1422d7a4e8de485577c0458ad58c0b698dc9638d6
      painting_000.tif:
        url: https://raw.githubusercontent.com/pjlapray/Polarimetric_Spectral_Database/d7a0e0006997867aed65a505282887a83605485e/painting/Raw/NIR_filtre_nir_0_aligned.tif
        sha256: 79f62f82a53ac88debfe58948002b868c1d05a8ba807be81e58a2fad9723f67c
      painting_090.tif:
        url: https://raw.githubusercontent.com/pjlapray/Polarimetric_Spectral_Database/d7a0e0006997867aed65a505282887a83605485e/painting/Raw/NIR_filtre_nir_90_aligned.tif
        sha256: acb629ac66c3b1a91e6f6c7a64df2f98bd37ed192857afc41cbd9627f53cba5f
  polarizer-extra:
    local:
      directory: polarizer
      patterns: [flower_*.jpg, kitchen_*.jpg]
      description: >-
        It takes flower_{a,b,c,d,gt}.jpg and kitchen_{a,b,c,d}.jpg, from the figures of
        Li, Qiu, Zang and Heidrich (2020), which have no download.
  with-truth:
    local:
      directory: with-truth
      patterns: ["*/*_[mg].*"]
      description: >-
        It takes photos through glass (<set>/<name>_m.jpg) and without it (<set>/<name>_g.jpg),
        which have no download here. The sets sir2-postcard, sir2-solid and sir2-wild are from
        Wan et al. (2017, sir2data.github.io), and real20 is from Zhang, Ng and Chen (2018).
  # These three serve only the training of the photo model.
  training/osie:
    archive:
      url: https://github.com/NUS-VIP/predicting-human-gaze-beyond-pixels/archive/4a467890fcb40a2fec04cdded552760942bac7a4.tar.gz
      local_copy: training/osie
      members: {'.*/data/stimuli/(\d+\.jpg)': '\1'}
      sha256: [b4e42b104e9be3abb6eb902c5ca2db7aa56581dc22b71c563602b930990688c1]
  training/coco:
    archive:
      url: https://github.com/Obmutescence/COCO-MINI/archive/644f29e7c1d2eefd9c4412d39bc5b0ee6fd0afd4.tar.gz
      local_copy: training/coco
      members: {'.*/(?:train|val)2017/(\d+\.jpg)': '\1'}
      sha256: [62620e52dde4ddc9830e44b676cbc92e7e5df38db683eb5de263ed5dfed679f7]
  training/pairs:
    archive:
      url: https://github.com/Jameswu1/Distilling/archive/724fe42e47344f352dfb0141b76ee52f9a3adbeb.tar.gz
      local_copy: training/pairs
      # The published test pairs, and other pairs of the same scenes, are left out.
      members:
        '.*/blended/([125-8]|1[346-9]|2[0167]|3[0-35-7]|4[0-3]|5[1-79]|6[0-8]|7[2-689]|8[0-58]|9[0-24-9]|10[0-24-689])\.jpg': '\1_m.jpg'
        '.*/transmission_layer/([125-8]|1[346-9]|2[0167]|3[0-35-7]|4[0-3]|5[1-79]|6[0-8]|7[2-689]|8[0-58]|9[0-24-9]|10[0-24-689])\.jpg': '\1_g.jpg'
      sha256:
        - 68f92565f4cb9846c2f1ae816dbcb9df3d349634bc946164eb6820dd4bd23f0c  # as published
        - 702bfc71b70b9668d52e2063cee56453188ca665782879927bfd7f7a8fd1c57d  # reduced to 1,536 px

# Read by training/dvc.yaml.
prior: {seed: 0, batches: 250, batch_size: 30000, ridge: 1e-6}

sparsity: {threshold: 0.1, textured_fraction: 0.3, filter: central}

best_of_n:
  component_counts: [50, 200]
  pair_count: 10000
  candidate_counts: [1, 2, 3, 5, 10, 20, 30, 50, 100, 200]
  seed: 1

# Sets with the same split, shape and seed begin with the same mixtures.
mixtures:
  paper: {split: test, count: 8000, shape: [40, 40], seed: 2}
  literal: {split: test, count: 100, shape: [40, 40], seed: 2}
  tuning: {split: train, count: 100, shape: [40, 40], seed: 3}
  realistic: {split: test, count: 250, shape: [40, 40], seed: 2}
  whole: {split: test, count: 20, shape: [321, 481], seed: 4}

# The simulated annotation of section 7.
protocol:
  component_count: 200
  candidate_count: 100
  canny: {sigma: 1.4142, quantiles: [0.4, 0.7]}
  seed: 5
  shard_location_count: 2500

# The simulated user of each set annotates one location per `spacing`² pixels. It picks one of the
# `closest_count` candidates to the ground truth, and swaps its layers with probability `swap_rate`.
users:
  paper: {spacings: [22, 16, 12, 10, 8], closest_count: 2, swap_rate: 0.0, seed: 6}
  # The other reading of the paper's "1/22 px⁻²": one annotation per 22 pixels.
  literal: {spacings: [22, 16, 12, 10, 8], spacing_exponent: 1, closest_count: 2, swap_rate: 0.0, seed: 13}
  tuning: {spacings: [22, 12, 8], closest_count: 2, swap_rate: 0.0, seed: 7}
  realistic: {spacings: [22, 12, 8], closest_count: 20, swap_rate: 0.1, seed: 8}
  # The density of the authors' own annotations of their photos.
  whole: {spacings: [14.6], closest_count: 2, swap_rate: 0.0, seed: 9}

# Levin and Weiss's ρ is fitted to this sample of filter responses.
penalty: {responses_per_photo: 2000, seed: 10}

# The methods run with the library's defaults (refsep/guided/baselines/config.py). `fixed` and
# `gmm-c` override them, for example {rounds: 12}. A grid is searched on the tuning set.
lw:
  fixed: {}
  grid:
    label_weight: [4, 64, 256]
    floor: [0.001, 0.003]
    rounds: [6, 18]
    cg_iterations: [1, 2, 3]
  # A penalty is [the narrow Laplacian's weight, its scale, the wide one's scale]. The `untuned`
  # constants are those of Levin and Weiss (2007) as remembered, not checked against their paper.
  variants:
    untuned:
      {penalty: [0.4, 0.01, 0.05], label_weight: 4, floor: 1e-4, convex_iterations: 10, rounds: 10, cg_iterations: 15}
    untuned_heavy_labels:
      {penalty: [0.4, 0.01, 0.05], label_weight: 100, floor: 1e-4, convex_iterations: 10, rounds: 10, cg_iterations: 15}
    convex: {floor: 1e-4, convex_iterations: 20, rounds: 0, cg_iterations: 15}
  variant_mixture_count: 300
gmm-f:
  fixed: {}
  grid:
    label_weight: [1000, 3000, 10000]
gmm-c: {}

# The learned method at suggested locations, on the first of the paper's mixtures.
suggested: {mixture_count: 500, max_pick_count: 8, seed: 12, shard_size: 50}

# Figures 1 to 4 and 7. A crop is [photo, top, left]; the textures are scikit-image's samples.
examples:
  seed: 11
  overview: {shape: [120, 160], spacing: 8, layers: [[86016, 190, 160], [42049, 60, 170]]}
  sparsity: {Fez: 189080, Boat: 138078, Totem: 101085}
  textures:
    shape: [40, 64]
    spacing: 8
    edge_height: 0.3
    samples: {gravel: [gravel, 100, 100], grass: [grass, 100, 100], fur: [chelsea, 10, 190]}
  candidates: {count: 4, component_count: 50, candidate_count: 100, min_contrast: 0.07}
  photos: [construction_worker, window_disp]

# Read by training/dvc.yaml and `python -m refsep.experiments network.train`; see docs/training.md.
network:
  sums:
    initial_weights: refsep/pretrained/sums.onnx  # null starts from random weights
    components: 200
    validation_image_count: 20
    checkpoint_count: 3
    max_grad_norm: 10.0
    seed: 0
    cuda: {seconds: 420, batch_pixel_count: 409600, learning_rate: 0.0025, validation_example_count: 768}
    cpu: {seconds: 1750, batch_pixel_count: 19200, learning_rate: 0.0004, validation_example_count: 120}
  photos:
    # Every JPEG file below each directory; docs/training.md says where to get them.
    photos:
      osie: {directory: data/training/osie, credit: "Xu, Jiang, Wang, Kankanhalli and Zhao (2014)", terms: MIT}
      coco: {directory: data/training/coco, credit: "Lin et al. (2014)", terms: "Each under its Flickr author's licence"}
      bsds: {directory: data/bsds300/train, credit: "Martin, Fowlkes, Tal and Malik (2001)", terms: Non-commercial research and education}
      imagenet: {directory: data/training/imagenet, credit: "Deng et al. (2009), one photo for each class", terms: Non-commercial research}
      houses: {directory: data/training/houses, stride: 3, credit: "Ahmed and Moustafa (2016)", terms: No licence stated}
    pairs:
      training/pairs: {credit: "Zhang, Ng and Chen (2018)", terms: No licence stated}
      with-truth, training scenes: {credit: "SIR², Wan et al. (2017)", terms: No licence stated}
    # The `cuda` values have not been tried. `initial_weights: null` starts from random weights.
    networks:
      semantic:
        initial_weights: refsep/pretrained/photo_semantic.onnx
        cuda: {seconds: 1300, batch_size: 6, crop_size: 208, learning_rate: 0.0008, real_fraction: 0.33}
        cpu: {seconds: 3000, batch_size: 6, crop_size: 208, learning_rate: 0.0006, real_fraction: 0.33, checkpoint_count: 5, seed: 1}
      propagator:
        initial_weights: refsep/pretrained/photo_propagator.onnx
        cuda: {seconds: 1300, batch_size: 4, crop_size: 208, learning_rate: 0.0006, real_fraction: 0.2}
        cpu: {seconds: 3500, batch_size: 2, thread_count: 2, crop_size: 208, learning_rate: 0.00025, real_fraction: 0.33, checkpoint_count: 1, ema_decay: 0.998, seed: 13}
      refiner:
        initial_weights: refsep/pretrained/photo_refiner.onnx
        cuda: {seconds: 200, batch_size: 128, crop_size: 128, learning_rate: 0.002}
        cpu: {seconds: 800, batch_size: 8, crop_size: 64, learning_rate: 0.0003, checkpoint_count: 1, seed: 8}

polarizer:
  pairs:
    split: test
    seed: 10
    shard: 10
    counts: {many: 200, few: 40}
    matrices:
      paper's: [[0.7, 0.3], [0.4, 0.6]]
      physical: [[0.5, 0.1], [0.5, 0.4]]
    # Noise is a standard deviation in linear light, with white at 1.
    conditions:
      linear: {mixing: paper's, camera: {exponent: 1.0}, count: many, methods: [ica, kica, kica-kcca, gradient]}
      camera: {mixing: paper's, camera: {exponent: 0.45}, count: many, methods: [ica, kica, kica-kcca, gradient]}
      steep: {mixing: paper's, camera: {exponent: 0.3}, count: few}
      mild: {mixing: paper's, camera: {exponent: 0.7}, count: few}
      expanding: {mixing: paper's, camera: {exponent: 1.4}, count: few}
      physical_linear: {mixing: physical, camera: {exponent: 1.0}, count: few}
      physical_camera: {mixing: physical, camera: {exponent: 0.45}, count: few}
      noise: {mixing: paper's, camera: {exponent: 0.45, noise: 0.01}, count: few}
      jpeg: {mixing: paper's, camera: {exponent: 0.45, jpeg_quality: 90}, count: few}
    example: camera
  densities:
    trials: 500
    samples: 1000
    largest_condition: 2
    seed: 11
    shard: 250
    # Heavy-tailed, flat, skewed, and with two or four modes, symmetric or not.
    shapes:
      - {density: standard_t, arguments: [3]}
      - {density: standard_t, arguments: [5]}
      - {density: laplace}
      - {density: uniform}
      - {density: exponential}
      - {density: gamma, arguments: [4]}
      - {density: laplace, centres: [-3, 3], weights: [1, 1]}
      - {density: normal, centres: [-3, 3], weights: [1, 1]}
      - {density: normal, centres: [-1.3, 1.3], weights: [1, 1]}
      - {density: normal, centres: [-3, 3], weights: [1, 3]}
      - {density: normal, centres: [-1.5, 1.5], weights: [1, 2]}
      - {density: normal, centres: [-6, -2, 2, 6], weights: [1, 2, 2, 1]}
      - {density: normal, centres: [-4, -1, 1, 4], weights: [1, 2, 2, 1]}
      - {density: normal, centres: [-5, -1.5, 1.5, 5.5], weights: [1, 2, 1, 1]}
  # The second shot is turned and shifted by up to this much, and each corner by `tilt` pixels more.
  hand_held:
    split: test
    count: 50
    seed: 12
    mixing: [[0.5, 0.1], [0.5, 0.4]]
    camera: {exponent: 0.45, noise: 0.003}
    degrees: 3
    shift: 20
    tilt: 2
  # A hand-held camera with automatic exposure and white balance. The defaults of
  # `ConsumerCameraConfig` give the ranges. Settings were chosen on `validation`.
  consumer_pairs:
    shard_size: 5
    splits:
      validation: {photos: train, count: 30, seed: 20}
      test: {photos: test, count: 100, seed: 21}
    camera: {}
  scenes:
    stride: 1
    polarizer:
      renoir: {shots: [renoir_1.jpg, renoir_2.jpg]}
      pipes: {shots: [pipes_mosaic.png], linear: true, mosaic: true}
      painting: {shots: [painting_000.tif, painting_090.tif], linear: true}
    polarizer-extra:
      flower: {shots: [flower_a.jpg, flower_b.jpg, flower_c.jpg, flower_d.jpg], truth: flower_gt.jpg}
      # Without the nearly clean shot, so that every input has a reflection, as in the paper.
      flower_reflective: {shots: [flower_b.jpg, flower_c.jpg, flower_d.jpg], truth: flower_gt.jpg}
      kitchen: {shots: [kitchen_a.jpg, kitchen_b.jpg, kitchen_c.jpg, kitchen_d.jpg]}

# The photo model and simulated users, on the photos with ground truth.
real_photos:
  # Every second scene of a set is for testing. These others train the photo model, and the rest validate it.
  training_scenes:
    sir2-solid: [1, 4]
    sir2-wild: [2, 9, 12, 22, 38, 47, 53, 64, 77, 84, 88, 92, 104, 108]
  max_photo_count: 100
  clean_photo_count: 50
  fine_pattern_count: 15
  seed: 10
  # Of a stroke, in 135ths of the photo's longer side.
  radii: [2, 5]
  lengths: [6, 20]
  closest: 2
  users:
    all: {max_mark_count: 20, counts: [10, 20, 30, 40]}
    strokes: {max_mark_count: 40, uses_clear: false, uses_picks: false, counts: [10, 40]}
    picks: {max_mark_count: 0, counts: [10, 20, 40]}
    careless: {max_mark_count: 20, label_noise_rate: 0.2, counts: [20, 40]}
  correction_counts: [1, 5]
  darkening_factors: [0.95, 0.9, 0.85, 0.8]
  splits:
    validation: {users: [all], baseline_interval: 0}
    test: {users: [all, strokes, picks, careless], baseline_interval: 6}

intervals: {confidence: 0.95, resample_count: 1000, seed: 0}

figures: {dpi: 200}

# What `python -m refsep.experiments quick` changes above.
quick:
  best_of_n: {pair_count: 50}
  mixtures:
    paper: {count: 4}
    literal: {count: 1}
    tuning: {count: 1}
    realistic: {count: 2}
    whole: {count: 2, shape: [48, 64]}
  protocol: {component_count: 50}
  penalty: {responses_per_photo: 100}
  suggested: {mixture_count: 2, max_pick_count: 5}
  examples: {candidates: {count: 2, min_contrast: 0.02}, photos: [construction_worker]}
  real_photos:
    max_photo_count: 1
    clean_photo_count: 1
    fine_pattern_count: 0
    users:
      all: {max_mark_count: 2, counts: [4]}
    correction_counts: [1]
    darkening_factors: [0.9]
    splits:
      test: {users: [all], baseline_interval: 0}
  polarizer:
    pairs: {counts: {many: 2, few: 1}}
    densities: {trials: 4}
    hand_held: {count: 2}
    consumer_pairs: {splits: {validation: {count: 1}, test: {count: 1}}}
    scenes: {stride: 4}
  intervals: {resample_count: 50}
  figures: {dpi: 60}
