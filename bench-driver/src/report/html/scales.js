// A scale has `at`, which takes a value to 0..1, and `ticks`, which are [value, label] pairs.

function extent(values) {
  return values.reduce(([low, high], v) => [Math.min(low, v), Math.max(high, v)], [Infinity, -Infinity]);
}

const thinned = (ticks, most) => ticks.filter((_, i) => i % Math.ceil(ticks.length / most) === 0);

function evenTicks(low, high) {
  const power = 10 ** Math.floor(Math.log10((high - low) / 5));
  const step = power * [1, 2, 5, 10].find((factor) => (high - low) / (power * factor) <= 6);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

function decadeTicks(low, high) {
  const ticks = [];
  for (let power = Math.floor(Math.log10(low)); power <= Math.log10(high); power++) {
    ticks.push(...(high / low > 200 ? [1] : [1, 2, 5]).map((factor) => factor * 10 ** power));
  }
  return thinned(ticks.filter((tick) => tick >= low && tick <= high), 7);
}

// Logarithmic if the values are positive and span a wide range.
function numberScale(values, label, { fromZero = false } = {}) {
  let [low, high] = extent(values);
  const isLog = low > 0 && high / low >= 12;
  if (fromZero && !isLog) low = Math.min(low, 0);
  if (low === high) [low, high] = [low - (Math.abs(low) / 2 || 1), high + (Math.abs(high) / 2 || 1)];
  const warp = isLog ? Math.log : (value) => value;
  return {
    at: (value) => (warp(value) - warp(low)) / (warp(high) - warp(low)),
    ticks: (isLog ? decadeTicks : evenTicks)(low, high).map((tick) => [tick, label(tick)]),
    kind: isLog ? "log" : "linear",
  };
}

// For values as ids spell them: a number line if all are numbers, and otherwise one place for each, in the order of the configs.
function parameterScale(texts) {
  const values = distinct(texts);
  if (values.every((value) => Number.isFinite(Number(value)))) {
    const numbers = values.map(Number).sort((a, b) => a - b);
    const scale = numberScale(numbers, count);
    const haveRoom = numbers.every((value, i) => i === 0 || scale.at(value) - scale.at(numbers[i - 1]) > 0.1);
    const ticks = haveRoom ? numbers.map((value) => [value, count(value)]) : scale.ticks;
    return { ...scale, at: (text) => scale.at(Number(text)), ticks };
  }
  const places = new Map(values.map((value, i) => [value, (i + 0.5) / values.length]));
  const label = (value) => (value.length > 18 ? `…${value.slice(-17)}` : value);
  return { at: (value) => places.get(value), ticks: thinned(values, 20).map((v) => [v, label(v)]), kind: "names" };
}
