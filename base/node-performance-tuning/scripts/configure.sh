#!/bin/bash
# The kubelet is left alone: each pool's user data sets its CPU and topology policies.
set -euo pipefail

# osdc-include: performance-tuning

tune_performance
