// Draws the lines between boxes that the browser has laid out.

import { h, render } from './dom.js';

const cornerRadius = 8;

/** Returns a path through points, with its corners rounded. */
function rounded(points) {
  const toward = ([x, y], [toX, toY]) => {
    const length = Math.hypot(toX - x, toY - y) || 1;
    const share = Math.min(cornerRadius, length / 2) / length;
    return [x + (toX - x) * share, y + (toY - y) * share];
  };
  const corners = points.slice(1, -1).map((corner, i) => `L${toward(corner, points[i])}Q${corner} ${toward(corner, points[i + 2])}`);
  return `M${points[0]}${corners.join('')}L${points.at(-1)}`;
}

function arrowhead(points) {
  const [[fromX, fromY], [x, y]] = points.slice(-2);
  const [dx, dy] = [Math.sign(x - fromX) * 4, Math.sign(y - fromY) * 4];
  return `M${x - dx - dy * 0.8} ${y - dy - dx * 0.8}L${x} ${y}L${x - dx + dy * 0.8} ${y - dy + dx * 0.8}`;
}

/**
 * Describes a layer of wires over its parent. Each edge joins the elements whose data-node it
 * names, along the points that route(from, to, edge) returns for their boxes.
 */
export function wires(edges, route) {
  const drawn = (layer) => {
    const origin = layer.parentNode.getBoundingClientRect();
    const measure = (element) => {
      const { left, right, top, bottom } = element.getBoundingClientRect();
      return { element, measure, left: left - origin.left, right: right - origin.left, top: top - origin.top, bottom: bottom - origin.top };
    };
    const boxes = new Map([...layer.parentNode.querySelectorAll('[data-node]')].map((element) => [element.dataset.node, measure(element)]));
    render(layer, edges.filter(({ from, to }) => boxes.has(from) && boxes.has(to)).map((edge) => {
      const points = route(boxes.get(edge.from), boxes.get(edge.to), edge);
      // Drawn from its end, so that the dashes of wires that join fall together.
      return [h('path.wire', { class: edge.kind, d: rounded(points.toReversed()) }), h('path.tip', { class: edge.kind, d: arrowhead(points) })];
    }));
  };
  return h('svg.wires', { 'aria-hidden': true, opaque: true, drawn });
}
