// Scores a case again as its values are changed. study/results/page_model.py writes the model.
const held = document.querySelector("#page-model");
if (held) {
  const { model, threshold, features, values } = JSON.parse(held.textContent);
  const unpacked = (Kind, text) => new Kind(Uint8Array.from(atob(text), (char) => char.charCodeAt(0)).buffer);
  const rows = unpacked(Float32Array, values);
  const nodes = Object.fromEntries(
    Object.entries(model.nodes ?? {}).map(([name, text]) => [
      name,
      unpacked(["threshold", "value"].includes(name) ? Float32Array : Int32Array, text),
    ]),
  );

  const leaf = (row, at) => {
    while (nodes.feature[at] >= 0) at = row[nodes.feature[at]] <= nodes.threshold[at] ? nodes.left[at] : nodes.right[at];
    return nodes.value[at];
  };
  const term = (value, column) => {
    const { logarithm, mean, scale } = model.scaling;
    const input = logarithm ? Math.sign(value) * Math.log1p(Math.abs(value)) : value;
    return (model.weights[column] * (input - mean[column])) / scale[column];
  };
  const links = {
    sigmoid: (sum) => 1 / (1 + Math.exp(-sum)),
    mean: (sum) => sum / model.roots.length,
    "power of two": (sum) => 2 ** sum,
  };
  const score = (row) => {
    const parts = model.nodes ? model.roots.map((root) => leaf(row, root)) : Array.from(row, term);
    return links[model.link](parts.reduce((sum, part) => sum + part, model.base));
  };
  const verdict = (row) => {
    const found = score(row);
    return `${Number(found.toPrecision(4))}, ${found > threshold + 1e-7 ? "flagged" : "not flagged"}`;
  };

  // The shortest text that gives the same 32-bit number back.
  const shortest = (value) => {
    for (let digits = 1; ; digits++) {
      const near = Number(value.toPrecision(digits));
      if (Math.fround(near) === value) return String(near);
    }
  };

  const build = (form) => {
    const start = Number(form.dataset.row) * features.length;
    const original = rows.subarray(start, start + features.length);
    const strongest = JSON.parse(form.dataset.first).map((name) => features.indexOf(name));
    const inputs = [];
    for (const column of new Set([...strongest, ...features.keys()])) {
      const label = document.createElement("label");
      inputs[column] = Object.assign(document.createElement("input"), { type: "number", step: "any", required: true });
      inputs[column].defaultValue = shortest(original[column]);
      label.append(features[column], inputs[column]);
      form.querySelector(".values").append(label);
    }
    const show = () => {
      const row = Float32Array.from(inputs, (input) => input.valueAsNumber);
      inputs.forEach((input, column) => input.classList.toggle("weak", row[column] !== original[column]));
      const now = row.every(Number.isFinite) ? verdict(row) : "none, as a value is no number";
      form.querySelector("output").textContent = `Score now ${now}; as it was, ${verdict(original)}`;
    };
    form.addEventListener("input", show);
    form.addEventListener("submit", (event) => event.preventDefault());
    form.querySelector("button").addEventListener("click", () => {
      for (const input of inputs) input.value = input.defaultValue;
      show();
    });
    show();
  };

  for (const editor of document.querySelectorAll(".editor")) {
    editor.hidden = false;
    editor.addEventListener("toggle", () => build(editor.querySelector("form")), { once: true });
  }
}
