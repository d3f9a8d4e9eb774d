# A pattern for hyperparameter search: Bayesian optimization of one row's validation BLEU. It needs a W&B agent.
# Any `nmt fit` option can be a parameter, under its dotted name. Each run's directory is named by its values.
name: tune
project: nmt-lightning
method: bayes
metric: {name: val/bleu, goal: maximize}
run_cap: 20
command: ["${env}", nmt, run, --table=table4, --row=global-general, --out=runs/tune, "${args}"]
parameters:
  model.recipe.learning_rate: {distribution: log_uniform_values, min: 0.001, max: 0.02}
  model.dropout: {distribution: uniform, min: 0.0, max: 0.4}
  model.hidden_size: {values: [128, 256]}
