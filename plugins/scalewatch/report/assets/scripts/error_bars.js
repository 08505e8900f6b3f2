// Error bars. All of one plot mean the same, which its caption says.

/**
 * Chooses the bars for these points: their own ranges, or else their series' noise.
 * @param {Point[]} points
 */
function errorBarsFor(points) {
  const hasRanges = points.some(({ low }) => low != null);
  const hasNoise = points.some(({ line, value }) => value > 0 && line.band != null);
  /** @param {Point} point */
  const ends = ({ line, value, low, high }) => {
    if (hasRanges) return low == null ? null : [low, high];
    return value > 0 && line.band != null ? [value / line.band, value * line.band] : null;
  };
  const meaning = hasRanges
    ? "Error bars span a point's launches, or the rounds of its only one"
    : hasNoise && "Error bars are two standard deviations of one launch";
  return {
    meaning,
    columns: (point) => meaning && { low: ends(point)?.[0], high: ends(point)?.[1] },
    /** `read` gives what is plotted for a point, were its value another. */
    along(own, read, color) {
      const reach = (pick) => (point) => {
        const [at, plotted] = [
          read(point, point.value),
          ends(point)?.map((end) => read(point, end)),
        ];
        return at == null || !plotted ? null : Math.abs(pick(...plotted) - at);
      };
      const [array, arrayminus] = [Math.max, Math.min].map((pick) => own.map(reach(pick)));
      return { visible: Boolean(meaning), array, arrayminus, color, thickness: 1.25, width: 3 };
    },
  };
}
