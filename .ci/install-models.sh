# shellcheck shell=bash
# A local model server and a gateway, for the second tier.

[[ -x $TOOLS/ollama/bin/ollama ]] || micromamba create -q -y -p "$TOOLS/ollama" -c conda-forge 'ollama=0.24.0=cpu*'
# The proxy pins many packages, so it has an environment of its own.
if [[ ! -x $TOOLS/litellm/bin/litellm ]]; then
  python3 -m venv "$TOOLS/litellm"
  "$TOOLS/litellm/bin/pip" install -q --disable-pip-version-check 'litellm[proxy]==1.108.22'
fi
export PATH="$PATH:$TOOLS/ollama/bin:$TOOLS/litellm/bin"
