version: 1
study: ideas

studies:
  ideas:
    title: Five training ideas beside the margin term
    experiments:
      digits:
        title: 300 handwritten digits
        datasets: [digits]
        methods:
          ce: {}
          ce+lm: {}
          mixup: {method: ce, nets: {batch: "ideas:mixup", batch_args: {alpha: 0.2}}}
          SAM: {method: ce, nets: {optimizer: "ideas:SAM", optimizer_args: {rho: 0.05}}}
          centre loss: {method: ce, nets: {penalty: "ideas:CentreLoss", penalty_args: {strength: 0.01}}}
          adversarial: {method: ce, nets: {step: "ideas:adversarial", step_args: {epsilon: 0.1}}}
          Jacobian: {method: ce, nets: {step: "ideas:jacobian", step_args: {strength: 0.01}}}
        against: [ce]
        split: {count: 300}
        folds: 5
        repeats: 2
        nets: {network: mlp, epochs: 40, learning_rate: 0.003, weight_decay: 0.1, schedule: cosine}
