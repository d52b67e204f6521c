# Every setting. docs/settings.md lists the keys; those left out have the papers' values.
version: 1
study: quick # or: snakemake --config study=NAME

datasets:
  redrawn-checkerboard: {source: checkerboard}
  noisy-4x4: {source: checkerboard, pattern: 4x4}
  weights-by-features: {source: weights, weights: 50}
  weights-by-planes: {source: weights, features: 20}

studies:
  # Both papers' effects in a few minutes, on data that comes with the installed packages.
  quick:
    title: Large-margin learning, a quick study
    report: {claims: true, column_width: 3.25in}
    experiments:
      mnist-5k:
        title: Margin-bound LeNet on a sample of MNIST
        datasets: [mnist-5k]
        methods: [ce, ce+lm, mh, mh+lm]
        sweep: {count: [200, 600]}
        repeats: 3
        nets: {epochs: 40, mean: 0.1307, std: 0.3081, stack: 6}
      checkerboard:
        title: Checkerboards
        datasets: [checkerboard]
        methods: [amm, gamm]
        sweep: {pattern: [2x2, 3x3, 4x4]}
        regions: 4x4
        repeats: 10
      digits:
        title: Handwritten digits, 8×8
        datasets: [digits]
        methods: [linear-svm, amm, gamm]
        split: {percent: 70}
        repeats: 10

  # Every table and figure of both papers. Run `marginlab plan --study paper` first.
  paper:
    title: Margin-bound nets and growing multi-hyperplane machines
    report: {claims: true, partial: true}
    experiments:
      mnist:
        title: LeNet on MNIST
        datasets: [mnist]
        methods: &sixteen
          [ce, ce+do, ce+lm, ce+lm+do, ce+aug, ce+aug+do, ce+aug+lm, ce+aug+lm+do,
           mh, mh+do, mh+lm, mh+lm+do, mh+aug, mh+aug+do, mh+aug+lm, mh+aug+lm+do]
        split: {kind: first}
        sweep: {percent: [1, 5, 10, 20, 40, 60, 80, 100]}
        # Wide stacks suit a GPU. On a CPU a stack holds at most ten.
        nets: {mean: 0.1307, std: 0.3081, stack: 80}
      mnist-decay:
        title: LeNet with the weight decay of the author's code
        note: >-
          The paper's text gives a weight decay of 0.1, which our table follows. The author's code leaves
          torch's default of 0.01, which this control takes.
        control: true
        datasets: [mnist]
        methods: [{method: ce, name: "ce, decay 0.01"}, {method: mh, name: "mh, decay 0.01"}]
        split: {kind: first}
        sweep: {percent: [10]}
        nets: {mean: 0.1307, std: 0.3081, weight_decay: 0.01, stack: 10}
      cifar10:
        title: VGG19 on CIFAR-10
        datasets: [cifar10]
        methods: *sixteen
        split: {kind: first}
        sweep: {percent: [1, 5, 10, 20, 40, 60, 80, 100]}
        nets:
          <<: &vgg19 {network: vgg19, alpha: 1.0e-5, learning_rate: 1.0e-4, mean: 0.5, std: 0.5, stack: 5}
          # The author's code keeps torch's defaults, which allow TensorFloat-32 in convolutions.
          precision: tf32
      cifar10-decay:
        title: VGG19 with the weight decay of the author's code
        note: >-
          The author's code leaves torch's weight decay of 0.01, where the paper's text gives 0.1. That may
          matter more in 19 layers without batch norm than it does for LeNet.
        control: true
        datasets: [cifar10]
        methods: [{method: ce, name: "ce, decay 0.01"}, {method: mh+aug, name: "mh+aug, decay 0.01"}]
        split: {kind: first}
        sweep: {percent: [1, 10]}
        nets: {network: vgg19, learning_rate: 1.0e-4, mean: 0.5, std: 0.5, stack: 5, precision: tf32, weight_decay: 0.01}
      cifar10-sample:
        title: VGG19 on the first 500 images of CIFAR-10
        note: >-
          These nets follow the paper's protocol at 1%, but are scored on only the first 1,000 test images.
        control: true
        datasets: [cifar10-sample]
        methods: [ce, mh+lm, ce+aug+lm+do, mh+aug]
        split: {kind: first}
        sweep: {count: [500]}
        repeats: 1
        nets: {<<: *vgg19, stack: 1}
      checkerboard: &checkerboard
        title: Checkerboards
        datasets: [checkerboard]
        methods: [amm, gamm]
        sweep:
          pattern: [1x2, 1x3, 1x4, 1x5, 2x2, 2x3, 2x4, 2x5, 3x3, 3x4, 3x5, 4x4, 4x5, 5x5]
        regions: 4x4
        repeats: 10
      checkerboard-draws:
        <<: *checkerboard
        title: Checkerboards, drawn anew for each run
        note: >-
          Each cell of the main table trains on one draw of the points, which is not the paper's. Here each
          run has its own draw, and chooses its own λ.
        control: true
        datasets: [redrawn-checkerboard]
        regions: null
        resample: true
      noise: &noise
        title: Label noise on the 4×4 checkerboard
        datasets: [noisy-4x4]
        methods: [amm, gamm]
        sweep:
          noise: [0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5,
                  0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 1]
        repeats: 10
      weights-by-features:
        title: Weights data of growing dimension
        datasets: [weights-by-features]
        # The five slow baselines get three repeats, where the paper has ten.
        methods: &eight
          - amm
          - gamm
          - linear-svm
          - {method: rbf-svm, repeats: 3}
          - {method: one-layer-net, repeats: 3}
          - {method: logitboost, repeats: 3}
          - {method: random-forest, repeats: 3}
          - {method: lvq, repeats: 3}
        sweep: {features: [5, 10, 15, 20, 25, 30, 35, 40, 45, 50]}
        repeats: 10
        # One draw of the planes can be 8 points harder than the next, so each run gets its own.
        resample: true
      weights-by-planes:
        title: Weights data from more and more planes
        datasets: [weights-by-planes]
        methods: *eight
        sweep:
          weights: [10, 20, 30, 40, 50, 60, 70, 80, 90, 100, 110, 120, 130, 140, 150, 160, 170, 180, 190, 200]
        repeats: 10
        resample: true
      real: &real
        title: Real data
        datasets: [usps, letter, ijcnn1]
        # A search on the default 5,000 rows is too small for the RBF-SVM on ijcnn1.
        methods: &four [linear-svm, {method: rbf-svm, repeats: 1, baselines: {tuning_rows: 15000}}, amm, gamm]
        against: amm
        repeats: 10
      rcv1:
        title: Sparse text
        datasets: [rcv1]
        methods: *four
        against: amm
        repeats: 10
        svm: {epochs: 5}
      mnist8m:
        title: Eight million digits
        datasets: [mnist8m]
        methods: *four
        against: amm
        repeats: 10
        svm: {epochs: 1}

  # The part of `paper` that two cores can finish. Its runs count toward `paper`.
  paper-cpu:
    title: Margin-bound nets and GAMM, reproduced on two cores
    report: {claims: true}
    experiments:
      mnist:
        title: LeNet on 1% of MNIST
        datasets: [mnist]
        methods: *sixteen
        split: {kind: first}
        sweep: {percent: [1]}
        nets: &lenet {mean: 0.1307, std: 0.3081, stack: 10}
      mnist-larger:
        title: LeNet on 5% of MNIST
        datasets: [mnist]
        methods: [ce, ce+lm]
        split: {kind: first}
        sweep: {percent: [5]}
        nets: *lenet
      checkerboard: *checkerboard
      noise: *noise
      weights-by-features:
        title: Weights data of growing dimension
        datasets: [weights-by-features]
        methods: *eight
        sweep: {features: [5, 20, 50]}
        repeats: 10
        resample: true
      weights-by-planes:
        title: Weights data from more and more planes
        datasets: [weights-by-planes]
        methods: *eight
        sweep: {weights: [10, 50, 200]}
        repeats: 10
        resample: true
      real: *real

  # Better numbers, and the questions that a referee would ask. docs/beyond.md has the answers.
  beyond:
    title: Beyond the papers
    report: {claims: true}
    experiments:
      tuned-real:
        title: Tuned GAMM on real data
        datasets: [usps, letter, ijcnn1]
        methods:
          - linear-svm
          - amm
          - gamm
          - &averaged {method: gamm, name: gamm-averaged, svm: {scale: true, average: 0.1}}
          - gamm-tuned
          # Tuned GAMM may choose its scaling, so its rival runs both ways.
          - &rbf {method: rbf-svm, repeats: 1, baselines: {scale: true, tuning_rows: 15000}}
          - {method: rbf-svm, name: rbf-unscaled, repeats: 1, baselines: {tuning_rows: 15000}}
        against: [gamm, gamm-tuned]
        repeats: 10
      tuned-boards:
        title: Tuned GAMM on checkerboards
        datasets: [checkerboard]
        methods: [linear-svm, amm, gamm, *averaged, gamm-tuned, *rbf]
        against: [gamm, gamm-tuned]
        sweep: {pattern: [4x4, 5x5]}
        repeats: 10
      why-lm: &why-lm
        title: What in lm helps, on MNIST
        datasets: [mnist]
        # Every rival gets four candidates, and each run chooses among them on its own 600 examples.
        methods:
          - {method: ce, name: plain}
          - {method: ce+lm, name: lm, nets: {tune: {alpha: [1.0e-3, 3.0e-3, 3.0e-4, 1.0e-4]}}}
          - {method: ce+lm, name: w-term, nets: {beta: 0, tune: {alpha: [0.001, 0.01, 1.0e-4, 0.1]}}}
          - {method: ce+lm, name: z-term, nets: {alpha: 0, tune: {beta: [1.0e-3, 3.0e-3, 3.0e-4, 0.01]}}}
          - {method: ce, name: weight-decay, nets: {tune: {weight_decay: [1, 2, 0.3, 4]}}}
          - {method: ce, name: label-smoothing, nets: {tune: {label_smoothing: [0.5, 0.8, 0.2, 0.9]}}}
          - {method: ce, name: logit-penalty, nets: {tune: {logit_penalty: [0.03, 0.3, 0.003, 1]}}}
        against: [plain, lm]
        sweep: {count: [600]}
        repeats: 10
        resample: true
        nets: &short {epochs: 40, decay_every: 30, stack: 10}
      alpha:
        title: The strength of lm, on 600 MNIST images
        datasets: [mnist]
        methods: [ce, ce+lm]
        split: {count: 600}
        sweep: {alpha: [1.0e-6, 1.0e-5, 1.0e-4, 3.0e-4, 1.0e-3, 3.0e-3, 0.01, 0.03]}
        repeats: 10
        resample: true
        nets: *short
      transfer-images:
        <<: *why-lm
        title: The same comparison on Fashion-MNIST
        datasets: [fashion-mnist]
      transfer-table:
        <<: *why-lm
        title: The same comparison on letter
        datasets: [letter]
        # The same four each, moved to where a pilot on the training rows put their best.
        methods:
          - {method: ce, name: plain}
          - {method: ce+lm, name: lm, nets: {tune: {alpha: [1.0e-3, 3.0e-3, 3.0e-4, 1.0e-4]}}}
          - {method: ce+lm, name: w-term, nets: {beta: 0, tune: {alpha: [0.001, 0.01, 1.0e-4, 0.1]}}}
          - {method: ce+lm, name: z-term, nets: {alpha: 0, tune: {beta: [1.0e-3, 3.0e-3, 3.0e-4, 1.0e-4]}}}
          - {method: ce, name: weight-decay, nets: {tune: {weight_decay: [0.3, 1, 0.1, 0.03]}}}
          - {method: ce, name: label-smoothing, nets: {tune: {label_smoothing: [0.1, 0.3, 0.03, 0.6]}}}
          - {method: ce, name: logit-penalty, nets: {tune: {logit_penalty: [0.003, 0.03, 3.0e-4, 0.3]}}}
        nets: {network: mlp, epochs: 100, decay_every: 75, learning_rate: 0.003, stack: 10}
      rejection:
        title: Rejecting Fashion-MNIST images
        datasets: [mnist]
        methods: [ce, ce+lm, mh, mh+lm]
        outliers: fashion-mnist
        sweep: {count: [600]}
        repeats: 10
        resample: true
        nets: *short
      robustness:
        title: Robustness and calibration, on 600 MNIST images
        datasets: [mnist]
        # The margin term has the paper's strength, and label smoothing the one that why-lm's tuning favours.
        methods:
          - {method: ce, name: Cross-entropy}
          - {method: ce+lm, name: Margin term}
          - {method: ce, name: Label smoothing, nets: {label_smoothing: 0.8}}
          - method: ce
            name: Adversarial training
            nets: {step: "marginlab.nn:adversarial_step", step_args: {epsilon: 0.1}}
        against: [Cross-entropy, Margin term]
        split: {count: 600}
        repeats: 10
        resample: true
        nets: {<<: *short, validation_share: 0.1}
        tests:
          noise 0.2: {corrupt: noise, strength: 0.2}
          noise 0.4: {corrupt: noise, strength: 0.4}
          rotate 15: {corrupt: rotate, strength: 15}
          rotate 30: {corrupt: rotate, strength: 30}
          USPS: {dataset: usps-images}
          PGD 0.05: {attack: pgd, epsilon: 0.05}
          PGD 0.1: {attack: pgd, epsilon: 0.1}
          scaled: {temperature: true}
      heads:
        title: Machines on those nets' features
        datasets: [mnist]
        methods:
          - {method: linear-svm, head_on: ce}
          - {method: gamm, head_on: ce}
          - {method: gamm-tuned, head_on: ce}
          - {method: linear-svm, head_on: ce+lm-0.001}
          - {method: gamm, head_on: ce+lm-0.001}
          - {method: gamm-tuned, head_on: ce+lm-0.001}
        sweep: {count: [600]}
        repeats: 10
        resample: true
        svm: {alpha: [1, 0.1, 0.01, 1.0e-3, 1.0e-4, 1.0e-5], epochs: 100, average: 0.1}
      record:
        title: LeNet on the paper's 600 images
        datasets: [mnist]
        methods:
          - {method: ce+aug+lm, name: paper's best, repeats: 5}
          - method: mh+aug+lm
            name: best
            nets: &best {epochs: 800, schedule: cosine, learning_rate: 0.003, elastic: 0.04}
          - {method: mh+aug, name: best without lm, repeats: 5, nets: *best}
          - {method: mh+aug+lm, name: best without elastic, repeats: 5, nets: {<<: *best, elastic: 0}}
        against: [paper's best, best]
        split: {kind: first}
        sweep: {percent: [1]}
        repeats: 10
        nets: *lenet

  # One VGG19 on the paper's 500 images, up to the first cut of the learning rate.
  vgg-cpu:
    title: One VGG19 on a CPU
    experiments:
      cifar10:
        title: VGG19 on the first 500 images of CIFAR-10
        datasets: [cifar10-sample]
        methods: [{method: ce, nets: {epochs: 50}}]
        split: {kind: first}
        sweep: {count: [500]}
        repeats: 1
        nets: *vgg19
