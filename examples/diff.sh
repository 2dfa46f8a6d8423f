#!/bin/sh
# Commit a script in a temporary repository, make three edits, and find the one that matters.
set -e
project=$(mktemp -d)
trap 'rm -rf "$project"' EXIT
original=$(cd "$(dirname "$0")" && pwd)/torch/fixed.py
cd "$project"
cp "$original" train.py
git init --quiet
git add train.py
git -c user.name=demo -c user.email=demo@example.invalid commit --quiet --message "Fit a line"
sed -e 's/model/network/g' -e 's/:.4f/:.2f/' -e 's/default_rng(0)/default_rng(1)/' "$original" >train.py
jaxcheck diff train.py
