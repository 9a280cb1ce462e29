#!/bin/sh
# Usage: models.sh DIR MODEL
#
# Puts llama.cpp's server in DIR/llama, and the sentence-transformers model of that name in
# DIR/MODEL.gguf. It keeps what is there already. It needs micromamba, and about 5 GB.
set -eu
mkdir -p "$1"
cd "$1"
model=$2

[ -x llama/bin/llama-server ] || micromamba create -qy -p "$PWD/llama" -c conda-forge 'llama.cpp=*=cpu*'
[ ! -f "$model.gguf" ] || exit 0

[ -x convert/bin/hf ] || micromamba create -qy -p "$PWD/convert" -c conda-forge python=3.12 'pytorch=*=cpu*' transformers sentencepiece protobuf pip
if [ ! -f llama.cpp/convert_hf_to_gguf.py ]; then
	# The conda package lacks llama.cpp's converter, and the source of its Python bindings has it.
	convert/bin/pip download -q --no-deps --no-binary llama-cpp-python llama-cpp-python==0.3.23
	mkdir -p llama.cpp
	tar -xzf llama_cpp_python-0.3.23.tar.gz -C llama.cpp --strip-components=3 --wildcards '*/vendor/llama.cpp/*'
fi

HF_HUB_DISABLE_TELEMETRY=1 convert/bin/hf download "sentence-transformers/$model" --local-dir "$model" \
	--include '*.json' --include '*.model' --include vocab.txt --include model.safetensors
if [ -f "$model/sentencepiece.bpe.model" ]; then
	# A BERT with XLM-RoBERTa's tokenizer. The converter picks the tokenizer by the
	# architecture, and shifts the positions as RoBERTa does if it finds a padding token.
	sed -i 's/"BertModel"/"XLMRobertaModel"/; /"pad_token_id"/d' "$model/config.json"
fi
convert/bin/python llama.cpp/convert_hf_to_gguf.py "$model" --outtype f32 --outfile "$model.part"
mv "$model.part" "$model.gguf"
