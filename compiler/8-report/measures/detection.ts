// How well scores find labelled anomalies.
export interface DetectionMeasures {
  anomalies: number;
  rocAuc: number;
  averagePrecision: number;
  /** The shares of normal and of anomalous rows that were flagged. */
  falseAlarms: number;
  detected: number;
}

/** `truth` is 1 for an anomaly. Rows that tie are taken together, as scikit-learn takes them. */
export function measureDetection(
  scores: ArrayLike<number>,
  flags: ArrayLike<number>,
  truth: ArrayLike<number>,
): DetectionMeasures {
  const order = new Uint32Array(scores.length).map((_, row) => row).sort((a, b) => scores[b] - scores[a]);
  const [seen, before, flagged] = [
    [0, 0],
    [0, 0],
    [0, 0],
  ];
  let [area, precision] = [0, 0];
  for (const [rank, row] of order.entries()) {
    seen[truth[row]]++;
    flagged[truth[row]] += flags[row];
    if (scores[order[rank + 1]] === scores[row]) continue;
    area += ((seen[0] - before[0]) * (seen[1] + before[1])) / 2;
    precision += ((seen[1] - before[1]) * seen[1]) / (rank + 1);
    [before[0], before[1]] = seen;
  }
  const [normal, anomalies] = seen;
  return {
    anomalies,
    rocAuc: area / (normal * anomalies),
    averagePrecision: precision / anomalies,
    falseAlarms: flagged[0] / normal,
    detected: flagged[1] / anomalies,
  };
}
