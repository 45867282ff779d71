// The parts of a reservation's description, for its panel, its card and its dry run.
import {h} from './dom.js';
import {button, count, describeCounts, describePeople, facts, hint, meter, table} from './parts.js';
import {format, formatWindow, localize, parse} from './time.js';

const JOBS_SHOWN_MAX = 200;

/** @type {Record<string, string>} */
const CAPACITIES = {assured: 'assured by the cloud', pending: 'not assured yet', not_reserved: 'not assured', refused: 'refused'};

/** @param {Reservation} reservation @param {Slot} slot @returns {string} */
function describeTime(reservation, slot) {
  const start = parse(slot.start), end = parse(slot.end);
  if (start === Infinity) return '';
  if (reservation.when_idle) return `from ${format(start)} until all its nodes are done`;
  if (!reservation.until_released) return `${reservation.request?.earliest && !slot.shards.length ? 'as soon as it fits, from ' : ''}${formatWindow(start, end)}`;
  return `from ${format(start)} until it is released${reservation.expected_end ? `, which is expected ${format(parse(reservation.expected_end))}` : ''}`;
}

/** @param {Reservation} reservation @param {Slot} slot @returns {string} */
function describeSize({kind, request, rolling}, slot) {
  if (request?.asks_for) return request.asks_for.replace(/^--nodes /, '').replaceAll(' --', '; ');
  if (rolling && 'id' in slot) return `${rolling} at a time`;
  const isDivided = slot.largest_job < slot.node_count && kind !== 'maintenance';
  return `${slot.node_count}${isDivided ? `; one job can have up to ${slot.largest_job}` : ''}`;
}

/** @param {Reservation} reservation @returns {string} */
function describeCost({cost, capacity_cost: capacity}) {
  return [cost && `${cost.toFixed(2)} for cloud nodes`, capacity && `up to ${capacity.toFixed(2)} to keep their capacity`].filter(Boolean).join(', and ');
}

/** @param {Reservation} reservation @returns {string} */
function describeEmptiness({empty, other_jobs: others}) {
  if (!others) return '';
  if (!others.count) return empty ? 'yes: no other job runs on its nodes' : 'unknown: a partition does not answer';
  return `no: ${count(others.count, 'job')} on ${count(others.node_count, 'node')}${others.last_end ? `, until at most ${format(parse(others.last_end))}` : ''}`;
}

/** @param {Reservation} reservation @param {Slot} slot the reservation itself, or one of its occurrences */
export function summaryView(reservation, slot) {
  const {request, occurrences, repeat} = reservation, isWhole = slot === reservation;
  const trouble = isWhole ? reservation.degraded_reason : /** @type {Occurrence} */ (slot).why;
  return facts([
    ['Trouble', trouble && h('span', {class: 'warning'}, localize(trouble))],
    ['Kind', reservation.urgent ? 'urgent' : reservation.kind === 'maintenance' && reservation.kind],
    [isWhole && repeat ? 'Next' : 'When', describeTime(reservation, slot)],
    ['Repeats', repeat && `${repeat} in ${reservation.tz}; ${count(occurrences?.length ?? 0, 'occurrence')} booked`],
    ['Nodes', describeSize(reservation, slot)],
    ['Action', reservation.action],
    ['Empty', isWhole && reservation.state === 'running' && !reservation.when_idle && describeEmptiness(reservation)],
    ['For', reservation.hidden ? reservation.kind !== 'maintenance' && 'others; this site is private' : describePeople(reservation)],
    [request ? 'Requested by' : 'Booked by', reservation.creator],
    ['Granted by', reservation.granted_by],
    ['Managers', reservation.managers?.join(', ')],
    ['Cost', describeCost(reservation)],
    ['Reason', reservation.reason],
    ['Lapses', reservation.state === 'requested' && request && `${format(parse(request.lapses_at))}, unless an operator approves it`],
    ['Rejected', request?.rejected_because && `by ${request.answered_by}: ${request.rejected_because}`],
    ['Note', request?.note],
  ]);
}

/** @param {Shard} shard @returns {string} */
function describeRemarks({absent, trouble, capacity, capacity_problem: problem, ready_at: readyAt}) {
  return [absent && 'absent: it joins when its peer is back', trouble && localize(trouble), capacity && `capacity ${CAPACITIES[capacity]}`, problem,
          readyAt && `its cloud nodes were expected ${format(parse(readyAt))}`].filter(Boolean).join('; ');
}

/** @param {Shard[]} shards */
export function shardTable(shards) {
  return table('Shards', ['Partition', 'Queue', 'Nodes', 'Hosts', 'Of each', 'Licences', 'Name there', 'Remarks'], shards.map(shard => ({
    key: shard.partition,
    cells: [shard.partition, shard.queues?.join(', ') ?? shard.queue, shard.node_count, shard.nodes, Object.entries(shard.share ?? {}).map(pair => pair.join('=')).join(', '),
            describeCounts(shard.licenses ?? {}), shard.native, describeRemarks(shard)],
  })));
}

/** @param {string} name @param {Job[]} jobs */
export function jobTable(name, jobs) {
  return h('div', {},
    table(name, ['Job', 'User', 'State', 'Hosts', 'What happens'], jobs.slice(0, JOBS_SHOWN_MAX).map(job => ({
      cells: [`${job.id}@${job.partition}`, job.user, job.state, job.nodes, job.outcome],
    }))),
    jobs.length > JOBS_SHOWN_MAX && hint(`There are ${count(jobs.length - JOBS_SHOWN_MAX, 'more job')}.`));
}

let copied = '';

/** @param {string} command @param {string} remark */
function commandView(command, remark) {
  const copy = () => {
    copied = command;
    navigator.clipboard.writeText(command);
  };
  // A browser has a clipboard only over TLS and on loopback.
  return h('li', {key: command}, h('code', {}, command), h('span', {class: 'hint'}, remark),
    navigator.clipboard && button(copied === command ? 'Copied' : 'Copy', copy, {key: 'copy', 'aria-label': `Copy ${command}`}));
}

/** @param {Reservation} reservation as it is read with its commands */
export function commandsView({id, commands = {}}) {
  const direct = Object.entries(commands);
  return direct.length > 0 && h('ul', {class: 'commands', 'aria-label': 'Commands'},
    direct.map(([partition, command]) => commandView(`${command} job.sh`, `on ${partition}`)),
    direct.length > 1 && commandView(`resv submit ${id} -- job.sh`, 'wherever it fits'));
}

/** @param {Reservation} reservation */
export function activityView({activity}) {
  if (!activity) return false;
  const {nodes, busy_nodes: busy, running_jobs: running, waiting_jobs: waiting} = activity;
  return h('div', {class: 'activity'}, meter('Busy nodes', busy, nodes),
    h('p', {}, `${busy} of ${count(nodes, 'node')} busy, with ${count(running, 'job')} running and ${waiting} waiting${activity.complete ? '' : ', as far as is known'}. `,
      `${activity.used_node_hours.toFixed(2)} of ${activity.node_hours.toFixed(2)} node-hours used so far.`));
}

/** How far a rolling update has come. @param {Reservation} reservation */
export function progressView({progress}) {
  if (!progress) return false;
  const {done, out, failed, skipped, waiting} = progress, all = done + out + failed + skipped + waiting;
  return h('div', {class: 'activity'}, meter('Nodes done', done, all),
    h('p', {class: progress.stopped && 'warning'}, `${done} of ${count(all, 'node')} done, ${out} out, ${failed} failed, ${skipped} skipped and ${waiting} waiting.`,
      progress.stopped && ' It has stopped, because too many have failed.'),
    table('Nodes that are out', ['Node', 'Partition', 'Stage', 'Why'],
      progress.nodes.map(turn => ({key: `${turn.partition} ${turn.node}`, cells: [turn.node, turn.partition, turn.stage, turn.why]}))));
}
