// Where the evidence graph's nodes go.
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
