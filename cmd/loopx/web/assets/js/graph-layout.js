// Where the evidence graph's nodes go, and how its edges run.
//
// Time runs down, and cause runs right: objective or constraint, plan, todo, turns, decisions.
// A band holds one plan, or the todos between plans. Each todo has a row in its band.

const isPlanning = (node, nextNode) => (node.turn ?? nextNode?.turn)?.purpose === 'planning' && node.kind.startsWith('turn');

/** Returns bands of the form {origin, plan, rows: [{todo, turns, decisions}]}. Every cell is a list of nodes. */
export function bandsOf(nodes) {
  const bands = [];
  const newBand = () => bands[bands.push({ origin: [], plan: [], rows: [] }) - 1];
  const newRow = (band) => band.rows[band.rows.push({ todo: [], turns: [], decisions: [] }) - 1];
  for (const [i, node] of nodes.entries()) {
    let band = bands.at(-1);
    const plan = band?.plan.at(-1)?.plan;
    if (node.kind === 'objective' || node.kind === 'constraint') {
      newBand().origin.push(node);
    } else if (node.kind === 'plan' || isPlanning(node, nodes[i + 1])) {
      (plan || band.rows.length > 0 ? newBand() : band).plan.push(node);
    } else if (node.todo_id) {
      band.rows.at(-1)[node.kind.startsWith('turn') ? 'turns' : 'decisions'].push(node);
    } else {
      const ofPlan = plan && (node.todo ? node.todo.plan_id === plan.plan_id : node.decision?.turn_id);
      if (!ofPlan && (band.plan.length > 0 || band.origin[0]?.constraint)) band = newBand();
      const last = band.rows.at(-1);
      if (node.todo) newRow(band).todo.push(node);
      else if (node.decision) newRow(band).decisions.push(node);
      else (last?.todo.length === 0 && last.turns.length > 0 ? last : newRow(band)).turns.push(node);
    }
  }
  return bands;
}

// Wires meet a box at the height of its first line, and run down the gaps between columns.
const anchor = (box) => box.top + 15;
const gutter = 14;

export function route(from, to, edge) {
  const stacked = getComputedStyle(to.element).getPropertyValue('--stacked') === '1';
  const [fromCell, toCell] = [from, to].map((box) => box.measure(box.element.closest('.cell')));
  const sameCell = fromCell.element === toCell.element;
  const intoLeft = (x) => [[x, anchor(to)], [to.left - 1, anchor(to)]];

  if (edge.kind !== 'led_to') return backwards(from, to, fromCell, stacked);
  if (sameCell && to.top < from.bottom) return [[from.right, anchor(from)], [to.left - 1, anchor(to)]];
  if (stacked && to.left > fromCell.left + 4) return [[fromCell.left + 8, fromCell.bottom], ...intoLeft(fromCell.left + 8)];
  if (to.left < from.right) return downwards(from, to, fromCell, toCell);

  const x = (from.element.matches('.chip') ? toCell.left : fromCell.right + 2 * gutter) - gutter;
  if (from.element.nextElementSibling?.matches('.chip')) {
    // Later turns are in the way, so the wire passes under them.
    const [middle, under] = [(from.left + from.right) / 2, from.bottom + 12];
    return to.top < under ? [[middle, from.bottom], [middle, under], [to.left - 1, under]] : [[middle, from.bottom], ...intoLeft(middle)];
  }
  return Math.abs(anchor(from) - anchor(to)) < 2 ? [[from.right, anchor(to)], [to.left - 1, anchor(to)]] : [[from.right, anchor(from)], [x, anchor(from)], ...intoLeft(x)];
}

function downwards(from, to, fromCell, toCell) {
  if (fromCell.element === toCell.element) return [[from.left + 22, from.bottom], [from.left + 22, to.top - 1]];
  const x = Math.min(from.left, to.left) - 10;
  return [[from.left, anchor(from)], [x, anchor(from)], [x, anchor(to)], [to.left - 1, anchor(to)]];
}

/** From an earlier node to the plan that it caused, or that superseded it: down, then back along the gap above the plan's band. */
function backwards(from, to, fromCell, stacked) {
  const [x, above] = [fromCell.right + (stacked ? 8 : 7), to.measure(to.element.closest('.band')).top - 14];
  const start = from.element.matches('.chip') ? [[from.left + 22, from.bottom], [from.left + 22, from.bottom + 6], [x, from.bottom + 6]] : [[from.right, from.bottom - 14], [x, from.bottom - 14]];
  if (stacked || fromCell.right < to.left) return [...start, [x, to.bottom - 14], [stacked ? to.right + 1 : to.left - 1, to.bottom - 14]];
  return [...start, [x, above], [to.right - 16, above], [to.right - 16, to.top - 1]];
}
