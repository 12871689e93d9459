# docs/reproducing.md explains this pipeline. The priors and networks are its inputs; see training/dvc.yaml.
# Tests check that each stage's `deps` cover the code that it imports and the `params` that it reads.

plots:
  - Accuracy:
      title: Mean PSNR on the 40×40 mixtures (Springer and Weiss, Figure 6)
      x: annotations
      y: {results/plots/accuracy.csv: [lw, gmm-f, gmm-c, learned]}
      y_label: PSNR (dB)
  - Candidates:
      title: Mean PSNR of the best of N candidates (Springer and Weiss, Figure 5)
      x: candidates
      y: {results/plots/best_of_n.csv: [k50, k200]}
      y_label: PSNR (dB)
  - results/figures/polarizer_errors.png
  - results/figures/real_photos.png

stages:
  download:
    foreach: {bsds300: bsds300, springer-weiss: springer-weiss --optional, polarizer: polarizer --optional}
    do:
      desc: Download a data set and check its SHA-256.
      cmd: python -m refsep.experiments download ${item}
      params: ["data.${key}"]
      # Every output has these flags, so that no DVC command deletes it. Stages write atomically.
      outs: ["data/${key}": &keep {cache: false, persist: true}]

  collect:
    foreach: [polarizer-extra, with-truth]
    do:
      desc: Copy a data set that has no download from REFSEP_DATA, if it is there.
      cmd: python -m refsep.experiments download ${item} --optional
      params: ["data.${item}"]
      outs: ["data/${item}": *keep]

  # Springer and Weiss

  measure_sparsity:
    desc: Count the strong gradients of BSDS300 (section 2).
    cmd: python -m refsep.experiments springer_weiss.sparsity
    deps: [data/bsds300, refsep/experiments/springer_weiss/sparsity.py, refsep/evaluation/bsds.py,
      refsep/evaluation/intervals.py]
    params: [sparsity, intervals]
    outs: [results/metrics/sparsity.json: *keep]

  score_candidates:
    desc: Score the best of the N most probable splits of a patch (section 5).
    cmd: python -m refsep.experiments springer_weiss.best_of_n
    deps: [data/bsds300, refsep/pretrained/gmm50.npz, refsep/pretrained/gmm200.npz,
      refsep/experiments/springer_weiss/best_of_n.py, refsep/experiments/springer_weiss/comparison.py,
      refsep/evaluation/bsds.py, refsep/evaluation/intervals.py, refsep/evaluation/metrics.py,
      refsep/evaluation/mixtures, refsep/guided/annotations, refsep/prior, refsep/numerics]
    params: [best_of_n, intervals]
    outs: [results/metrics/best_of_n.json: *keep]

  mix:
    foreach: &sets [paper, literal, tuning, realistic, whole]
    do:
      desc: Sample a set of mixtures, as pairs of crops (section 7).
      cmd: python -m refsep.experiments springer_weiss.mix ${item}
      deps: [data/bsds300, refsep/experiments/springer_weiss/mix.py, refsep/evaluation/bsds.py,
        refsep/evaluation/mixtures, refsep/guided/annotations, refsep/prior, refsep/numerics]
      params: ["mixtures.${item}"]
      outs: ["build/mixtures/${item}": *keep]

  annotate:
    foreach: *sets
    do:
      desc: Simulate a user's labels and picks, once for all methods.
      cmd: python -m refsep.experiments springer_weiss.annotate ${item}
      deps: ["build/mixtures/${item}", "refsep/pretrained/gmm${protocol.component_count}.npz",
        refsep/experiments/springer_weiss/annotate.py, refsep/evaluation/pick_simulator.py,
        refsep/evaluation/mixtures, refsep/guided/candidates.py, refsep/guided/annotations, refsep/prior, refsep/numerics]
      params: [protocol, "users.${item}"]
      outs: ["build/annotations/${item}": *keep]

  fit_penalty:
    desc: Fit Levin and Weiss's penalty to BSDS300 train.
    cmd: python -m refsep.experiments springer_weiss.penalty
    deps: [data/bsds300, refsep/experiments/springer_weiss/penalty.py, refsep/evaluation/bsds.py,
      refsep/guided/baselines, refsep/guided/annotations, refsep/prior, refsep/numerics]
    params: [penalty]
    outs: [results/metrics/penalty.json: *keep]

  tune_lw:
    desc: Search a grid of LW's constants on mixtures from BSDS300 train.
    cmd: python -m refsep.experiments springer_weiss.tuning lw
    deps: &tuning_deps [build/mixtures/tuning, build/annotations/tuning,
      "refsep/pretrained/gmm${protocol.component_count}.npz", refsep/experiments/springer_weiss/tuning.py,
      refsep/experiments/springer_weiss/baselines.py, refsep/experiments/springer_weiss/scoring.py,
      refsep/evaluation/metrics.py, refsep/evaluation/mixtures, refsep/guided/baselines,
      refsep/guided/annotations, refsep/prior, refsep/numerics]
    params: [lw.fixed, lw.grid, protocol]
    outs: [results/metrics/tuning_lw.json: *keep]

  tune_gmm_f:
    desc: Search a grid of GMM-F's constants on mixtures from BSDS300 train.
    cmd: python -m refsep.experiments springer_weiss.tuning gmm-f
    deps: *tuning_deps
    params: [gmm-f.fixed, gmm-f.grid, protocol]
    outs: [results/metrics/tuning_gmm-f.json: *keep]

  evaluate_lw:
    foreach: &density_sets [paper, literal]
    do:
      desc: Score LW on each mixture of a set.
      cmd: python -m refsep.experiments springer_weiss.baselines lw ${item}
      deps: &baseline_deps ["build/mixtures/${item}", "build/annotations/${item}",
        "refsep/pretrained/gmm${protocol.component_count}.npz",
        refsep/experiments/springer_weiss/baselines.py, refsep/experiments/springer_weiss/scoring.py,
        refsep/evaluation/mixtures, refsep/guided/baselines, refsep/guided/annotations, refsep/prior,
        refsep/numerics]
      params: [lw.fixed, protocol]
      outs: ["results/scores/${item}_lw.npz": *keep]

  evaluate_gmm_f:
    foreach: *density_sets
    do:
      desc: Score GMM-F on each mixture of a set.
      cmd: python -m refsep.experiments springer_weiss.baselines gmm-f ${item}
      deps: *baseline_deps
      params: [gmm-f.fixed, protocol]
      outs: ["results/scores/${item}_gmm-f.npz": *keep]

  evaluate_gmm_c:
    foreach: [paper, literal, realistic, whole]
    do:
      desc: Score GMM-C on each mixture of a set.
      cmd: python -m refsep.experiments springer_weiss.baselines gmm-c ${item}
      deps: *baseline_deps
      params: [gmm-c, protocol]
      outs: ["results/scores/${item}_gmm-c.npz": *keep]

  evaluate_lw_variants:
    foreach: *density_sets
    do:
      desc: Score LW with other plausible constants.
      cmd: python -m refsep.experiments springer_weiss.lw_variants ${item}
      deps: ["build/mixtures/${item}", "build/annotations/${item}", refsep/experiments/springer_weiss,
        refsep/evaluation/mixtures, refsep/guided/baselines, refsep/guided/annotations, refsep/prior,
        refsep/numerics]
      params: [lw.variants, lw.variant_mixture_count]
      outs: ["results/scores/${item}_lw-variants.npz": *keep]

  compare_methods:
    desc: Summarise the three methods' scores, with bootstrap intervals (Figure 6).
    cmd: python -m refsep.experiments springer_weiss.summary
    deps: [build/mixtures/paper, results/scores/paper_lw.npz, results/scores/paper_gmm-f.npz,
      results/scores/paper_gmm-c.npz, refsep/experiments/springer_weiss, refsep/evaluation/intervals.py,
      refsep/evaluation/metrics.py, refsep/evaluation/mixtures, refsep/guided/annotations, refsep/prior, refsep/numerics]
    params: [intervals]
    outs: [results/metrics/accuracy.json: *keep]

  compare_readings:
    desc: Compute the paper's gains under both readings of its density, with each variant of LW.
    cmd: python -m refsep.experiments springer_weiss.readings
    deps: [results/scores/paper_lw.npz, results/scores/paper_gmm-f.npz, results/scores/paper_gmm-c.npz,
      results/scores/literal_lw.npz, results/scores/literal_gmm-f.npz, results/scores/literal_gmm-c.npz,
      results/scores/paper_lw-variants.npz, results/scores/literal_lw-variants.npz,
      refsep/experiments/springer_weiss, refsep/evaluation/intervals.py, refsep/evaluation/metrics.py]
    params: [intervals]
    outs: [results/metrics/readings.json: *keep]

  separate_examples:
    foreach: {overview: bsds300, sparsity: bsds300, textures: bsds300, candidates: bsds300, photos: springer-weiss}
    do:
      desc: Compute the images of one of Figures 1 to 4 and 7.
      cmd: python -m refsep.experiments springer_weiss.examples ${key}
      deps: ["data/${item}", refsep/pretrained/gmm50.npz, refsep/pretrained/gmm200.npz,
        refsep/experiments/springer_weiss, refsep/evaluation/bsds.py, refsep/evaluation/intervals.py,
        refsep/evaluation/metrics.py, refsep/evaluation/pick_simulator.py, refsep/evaluation/mixtures,
        refsep/guided/candidates.py, refsep/guided/baselines, refsep/guided/annotations, refsep/prior,
        refsep/numerics]
      params: [examples, best_of_n, sparsity, protocol, users.paper.closest_count, lw.fixed, gmm-c]
      outs: ["build/examples/springer_weiss/${key}.npz": *keep]

  # The learned method

  evaluate_learned:
    foreach: [paper, realistic, whole]
    do:
      desc: Score the learned method on each mixture of a set, with GMM-C's picks.
      cmd: python -m refsep.experiments learned_method.evaluate ${item}
      deps: ["build/mixtures/${item}", "build/annotations/${item}", refsep/pretrained/sums.onnx,
        refsep/pretrained/gmm200.npz, refsep/experiments/learned_method/evaluate.py,
        refsep/experiments/springer_weiss/scoring.py, refsep/evaluation/mixtures,
        refsep/guided/learned/sums.py, refsep/guided/learned/sum_inputs.py, refsep/guided/learned/session.py,
        refsep/guided/annotations, refsep/prior, refsep/numerics]
      outs: ["results/scores/${item}_learned.npz": *keep]

  follow_suggestions:
    desc: Score the learned method with picks at the locations that it suggests.
    cmd: python -m refsep.experiments learned_method.suggested
    deps: [build/mixtures/paper, refsep/pretrained/sums.onnx, refsep/pretrained/gmm200.npz,
      refsep/experiments/learned_method, refsep/experiments/springer_weiss/scoring.py,
      refsep/evaluation/pick_simulator.py, refsep/evaluation/mixtures, refsep/guided/annotations,
      refsep/guided/learned/sums.py, refsep/guided/learned/sum_inputs.py, refsep/guided/learned/session.py,
      refsep/guided/learned/sum_suggestions.py, refsep/guided/location_selection.py, refsep/guided/cache.py,
      refsep/guided/candidates.py, refsep/guided/photo.py, refsep/guided/task.py,
      refsep/guided/adaptation/border.py, refsep/prior, refsep/numerics]
    params: [suggested, protocol, users.paper.closest_count]
    outs: [results/scores/suggested_learned.npz: *keep]

  compare_learned:
    desc: Summarise the learned method's gains over GMM-C.
    cmd: python -m refsep.experiments learned_method.summary
    deps: [results/scores/paper_lw.npz, results/scores/paper_gmm-c.npz, results/scores/paper_learned.npz,
      results/scores/realistic_gmm-c.npz, results/scores/realistic_learned.npz,
      results/scores/whole_gmm-c.npz, results/scores/whole_learned.npz, results/scores/suggested_learned.npz,
      refsep/experiments/learned_method, refsep/experiments/springer_weiss/comparison.py,
      refsep/evaluation/intervals.py, refsep/evaluation/metrics.py]
    params: [intervals]
    outs: [results/metrics/learned.json: *keep]

  # Real photos

  evaluate_real_photos:
    desc: Score the photo model and simulated users on the test photos through glass.
    cmd: python -m refsep.experiments real_photos.evaluate test
    deps: [data/with-truth, data/bsds300, refsep/pretrained/gmm200.npz,
      refsep/pretrained/photo_backbones.onnx, refsep/pretrained/photo_semantic.onnx,
      refsep/pretrained/photo_propagator.onnx,
      refsep/pretrained/photo_refiner.onnx,
      refsep/experiments/real_photos, refsep/evaluation/photos, refsep/evaluation/bsds.py,
      refsep/evaluation/stroke_simulator.py, refsep/evaluation/pick_simulator.py,
      refsep/evaluation/intervals.py, refsep/evaluation/metrics.py, refsep/images, refsep/guided,
      refsep/prior, refsep/numerics]
    params: [real_photos, intervals]
    outs: [results/metrics/real_photos.json: *keep]

  # Yamazaki, Chen and Xu

  unmix_pairs:
    desc: Unmix simulated pairs of polarizer shots, for several cameras (section 4.1).
    cmd: python -m refsep.experiments polarizer.pairs
    deps: &polarizer_deps [data/bsds300, refsep/pretrained/gmm50.npz, refsep/experiments/polarizer,
      refsep/evaluation/bsds.py, refsep/evaluation/intervals.py, refsep/evaluation/polarizer_camera.py,
      refsep/evaluation/polarizer_consumer_camera.py, refsep/evaluation/polarizer_metrics.py,
      refsep/evaluation/metrics.py, refsep/images, refsep/polarized, refsep/prior, refsep/numerics]
    params: [polarizer.pairs, intervals]
    outs: [results/scores/polarizer_pairs.npz: *keep, results/metrics/polarizer_pairs.json: *keep]

  unmix_example_pair:
    desc: Unmix the pair with Kernel ICA's median error, for Figure 2.
    cmd: python -m refsep.experiments polarizer.example_pair
    deps: [data/bsds300, results/scores/polarizer_pairs.npz, refsep/pretrained/gmm50.npz,
      refsep/experiments/polarizer, refsep/evaluation/bsds.py, refsep/evaluation/intervals.py,
      refsep/evaluation/polarizer_camera.py, refsep/evaluation/polarizer_consumer_camera.py,
      refsep/evaluation/polarizer_metrics.py, refsep/images, refsep/polarized, refsep/prior, refsep/numerics]
    params: [polarizer.pairs]
    outs: [build/examples/polarizer/pair.npz: *keep]

  unmix_synthetic_sources:
    desc: Compare Kernel ICA with FastICA on independent sources.
    cmd: python -m refsep.experiments polarizer.densities
    deps: *polarizer_deps
    params: [polarizer.densities, intervals]
    outs: [results/metrics/polarizer_densities.json: *keep]

  align_shaken:
    desc: Measure the alignment of simulated hand-held shots.
    cmd: python -m refsep.experiments polarizer.hand_held
    deps: *polarizer_deps
    params: [polarizer.hand_held]
    outs: [results/metrics/polarizer_hand_held.json: *keep]

  unmix_consumer_pairs:
    desc: Unmix simulated pairs from a hand-held, automatic camera.
    cmd: python -m refsep.experiments polarizer.consumer_pairs
    deps: *polarizer_deps
    params: [polarizer.consumer_pairs, intervals]
    outs: [results/metrics/polarizer_consumer_pairs.json: *keep]

  unmix_scenes:
    foreach: {polarizer: polarizer, polarizer-extra: polarizer_extra}
    do:
      desc: Unmix the real scenes of a data set (section 4.2).
      cmd: python -m refsep.experiments polarizer.scenes ${key}
      deps: ["data/${key}", refsep/pretrained/gmm50.npz, refsep/experiments/polarizer,
        refsep/evaluation/metrics.py, refsep/evaluation/polarizer_camera.py,
        refsep/evaluation/polarizer_consumer_camera.py,
        refsep/evaluation/polarizer_metrics.py, refsep/images, refsep/polarized, refsep/prior, refsep/numerics]
      params: [polarizer.scenes]
      outs: ["build/examples/polarizer/${key}_scenes.npz": *keep, "results/metrics/${item}_scenes.json": *keep]

  # The report. No stage above depends on its code.

  draw_figure_5:
    desc: Plot the accuracy of the best of N candidates.
    cmd: python -m refsep.experiments report.figures figure5
    deps: [results/metrics/best_of_n.json, refsep/experiments/report]
    params: [figures]
    outs: [results/figures/figure5.png: *keep, results/figures/figure5.pdf: *keep]

  draw_figure_6:
    desc: Plot accuracy against the density of annotations.
    cmd: python -m refsep.experiments report.figures figure6
    deps: [results/metrics/accuracy.json, results/metrics/learned.json, refsep/experiments/report]
    params: [figures, users.paper.spacings]
    outs: [results/figures/figure6.png: *keep, results/figures/figure6.pdf: *keep]

  draw_psnr_by_pick_count:
    desc: Plot the learned method against GMM-C.
    cmd: python -m refsep.experiments report.figures picks
    deps: [results/metrics/learned.json, refsep/experiments/report]
    params: [figures, users]
    outs: [results/figures/picks.png: *keep, results/figures/picks.pdf: *keep]

  draw_real_photos:
    desc: Plot the gain on real photos against the number of marks.
    cmd: python -m refsep.experiments report.figures real_photos
    deps: [results/metrics/real_photos.json, refsep/experiments/report]
    params: [figures]
    outs: [results/figures/real_photos.png: *keep, results/figures/real_photos.pdf: *keep]

  draw_polarizer_plots:
    foreach: [polarizer_errors, polarizer_exponents]
    do:
      desc: Plot the errors on the simulated pairs.
      cmd: python -m refsep.experiments report.figures ${item}
      deps: [results/scores/polarizer_pairs.npz, results/metrics/polarizer_pairs.json, refsep/experiments/report]
      params: [figures, polarizer.pairs]
      outs: ["results/figures/${item}.png": *keep, "results/figures/${item}.pdf": *keep]

  draw_examples:
    foreach: {figure1: springer_weiss, figure2: springer_weiss, figure3: springer_weiss,
      figure4: springer_weiss, figure7: springer_weiss, yamazaki2: polarizer, yamazaki3: polarizer,
      yamazaki3_residuals: polarizer, yamazaki4: polarizer}
    do:
      desc: Draw a figure that shows other people's photos, and is therefore not committed.
      cmd: python -m refsep.experiments report.figures ${key}
      deps: ["build/examples/${item}", refsep/experiments/report]
      params: [figures, sparsity.threshold]
      outs: ["results/figures/${key}.png": *keep, "results/figures/${key}.pdf": *keep]

  write_headlines:
    desc: Write the numbers for `dvc metrics show` and the tables for `dvc plots show`.
    cmd: python -m refsep.experiments report.headlines
    deps: [results/metrics, refsep/experiments/report]
    metrics: [results/headlines.json: *keep]
    outs: [results/plots/accuracy.csv: *keep, results/plots/best_of_n.csv: *keep]

  write_results_page:
    desc: Write the results beside the papers' numbers.
    cmd: python -m refsep.experiments report.page markdown
    deps: [results/metrics, results/scores/polarizer_pairs.npz, refsep/experiments/report]
    params: [best_of_n, intervals, lw, polarizer.pairs, sparsity, users]
    outs: [docs/results.md: *keep]

  gather_report:
    desc: Write the same page as one HTML file, with every figure.
    cmd: python -m refsep.experiments report.page html
    deps: [docs/results.md, results/figures, refsep/experiments/report]
    outs: [results/report.html: *keep]
