# The config that `kubectl apply -k deploy` installs. examples/config.yaml has a metric for each kind of source.
sources: {}
metrics: {}
