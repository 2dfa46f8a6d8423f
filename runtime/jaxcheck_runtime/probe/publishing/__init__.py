"""Keep a checked script from publishing to a model hub or an experiment tracker."""
