# A complete study of a new loss and a new penalty. docs/tutorial.md leads through it.
version: 1
study: digits

studies:
  digits:
    title: A hinge loss and a spread penalty on handwritten digits
    # The tables and figures are made for paper.tex.
    report: {column_width: 3.25in, text_width: 6.75in, font: serif, decimals: 1}
    experiments:
      # Do the two ideas beat the usual methods, and with how many labels?
      sizes:
        title: Learning from few labelled digits
        datasets: [digits]
        methods:
          - ce
          - {method: ce+lm, name: ce+lm, nets: {tune: {alpha: [0.0001, 0.001]}}}
          - method: net
            name: Hinge (ours)
            nets:
              loss: "mine:hinge"
              tune: {loss_args: {margin: [1, 4]}}
          - method: ce
            name: Spread (ours)
            nets:
              penalty: "mine:spread"
              tune: {penalty_args: {strength: [0.01, 0.1]}}
          - method: "sklearn.linear_model:LogisticRegression"
            name: Logistic regression
            args: {max_iter: 500}
            tune: {C: [1, 30]}
          - method: "sklearn.ensemble:HistGradientBoostingClassifier"
            name: Gradient boosting
            args: {max_iter: 40, max_leaf_nodes: 8, min_samples_leaf: 3, max_features: 0.2}
            tune: {learning_rate: [0.1, 0.3]}
        sweep: {count: [50, 150, 450]}
        repeats: 5
        resample: true
        metrics: [f1_macro]
        against: [ce+lm]
        nets: &small_net
          network: mlp
          network_args: {hidden: [64]}
          epochs: 40
          learning_rate: 0.01
          schedule: cosine
          # The pixels already lie between 0 and 1.
          mean: 0
          std: 1
      # How much does the penalty's strength matter?
      strengths:
        title: The strength of the spread penalty
        datasets: [digits]
        methods:
          - {method: ce, name: Spread, nets: {penalty: "mine:spread"}}
        sweep:
          count: [50, 150, 450]
          nets.penalty_args.strength: [0, 0.01, 0.1, 1]
        repeats: 5
        resample: true
        metrics: [f1_macro]
        nets: *small_net
