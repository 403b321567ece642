// Labels each line of standard input, which is a JSON string, with an exported model.
//
//   npm install
//   echo '"My parcel is late."' | node classify.mjs FOLDER

import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { Tokenizer } from "@huggingface/tokenizers";
import * as ort from "onnxruntime-web";

const read = (name) => readFileSync(`${process.argv[2]}/${name}`);
const tokenizer = new Tokenizer(JSON.parse(read("tokenizer.json")), {});
const { id2label } = JSON.parse(read("config.json"));
const session = await ort.InferenceSession.create(read("model.onnx"));

async function classify(text) {
  const { ids, attention_mask } = tokenizer.encode(text);
  const row = (values) => new ort.Tensor("int64", BigInt64Array.from(values, BigInt), [1, values.length]);
  const outputs = await session.run({ input_ids: row(ids), attention_mask: row(attention_mask) });
  const probabilities = [...outputs.probabilities.data];
  return { label: id2label[probabilities.indexOf(Math.max(...probabilities))], probabilities };
}

for await (const line of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(await classify(JSON.parse(line))));
}
