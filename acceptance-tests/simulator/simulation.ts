// Plays one history against a connector and holds each sync to the oracle.
import { dice } from "../support/table.ts";
import { pageSize } from "./api.ts";
import { Clock } from "./clock.ts";
import { askedSize, localSkewMs, resultCap, type Setup } from "./config.ts";
import { Destination, label, type Delivery, type Output } from "./destination.ts";
import type { Driver, RunningSync } from "./drivers.ts";
import { DAY, HOUR, MINUTE, type Dice, type History, type Scenario, type SyncPlan, type Write } from "./history.ts";
import { Oracle, type ViolationKind } from "./oracle.ts";
import { has } from "./quirks.ts";
import { SyncLog } from "./sync-log.ts";
import { REPLICA_LAG_MS, shortTime, Table, type Listed, type Trace } from "./table.ts";
import { isAfterWork, quota, spoiled, tableId, Wire, type Answer, type Reply } from "./wire.ts";

/** A sync that is over its budget goes on for this long, so that it can still show what it loses. */
const GRACE_REQUESTS = 100;
/** Past a cap there is no budget, and each query may gain only a page. */
const MOST_REQUESTS = 3000;
/** Writes that never stop would make each sync several times as long as the last. */
const ENDLESS_SYNCS = 2;
const MOST_ROWS_FOR_ENDLESS_INSERTS = 200;
/** After these, later syncs would show nothing new. */
const FATAL: ViolationKind[] = ["crash", "endless", "never-finishes", "needless-error"];

export interface Outcome {
  violations: Map<ViolationKind, string>;
  /** The names of the allowed errors that were met. */
  errors: string[];
  syncs: SyncLog[];
}

class Simulation {
  private readonly clock = new Clock();
  private readonly destination = new Destination();
  private readonly syncs: SyncLog[] = [];
  private readonly scenario: Scenario;
  private readonly setup: Setup;
  private readonly table: Table;
  private readonly wire: Wire;
  private readonly oracle: Oracle;
  private readonly roll: Dice;

  constructor(
    scenario: Scenario,
    private readonly driver: Driver,
    private readonly trace: Trace,
  ) {
    this.scenario = { ...scenario };
    this.setup = { scenario: this.scenario, allowsMassDelete: false };
    this.table = new Table(this.scenario, this.clock, trace);
    this.wire = new Wire(this.scenario, this.table, this.clock);
    this.oracle = new Oracle(this.setup, this.table, this.destination, trace);
    this.roll = dice(scenario.salt);
    trace?.(`TABLE ${this.describeRows(this.table.listed(), true)}`);
  }

  get outcome(): Outcome {
    return { violations: this.oracle.violations, errors: this.oracle.errors, syncs: this.syncs };
  }

  private get isOver(): boolean {
    return FATAL.some((kind) => this.oracle.violations.has(kind));
  }

  async play({ syncs, finalPauseMs }: History): Promise<void> {
    const { scenario: s, oracle } = this;
    for (const [index, plan] of syncs.entries()) if (!this.isOver) await this.sync(plan, index < ENDLESS_SYNCS);
    if (oracle.scans) oracle.blindSpots.clear();
    // Time must pass for a scan to fall due, for {{cursor_end}} to pass a row, and for a deletion to outlast lookback.
    const settlingMs = Math.max(
      s.cursorEnd || s.reconcileEvery === "1h" ? 2 * HOUR : 0,
      s.deletes === "reconcile" || has(s, "replica") ? 7 * MINUTE : 0,
      has(s, "date-cursor") && (s.cursorEnd || s.deletes === "reconcile") ? DAY + HOUR : 0,
    );
    await this.quietSync(Math.max(finalPauseMs, settlingMs));
    const settled = await this.quietSync(Math.max(finalPauseMs, settlingMs));
    if (settled) oracle.checkConverged(settled.startedMs - MINUTE);
    const idle = await this.quietSync(finalPauseMs);
    if (idle) oracle.checkIdle(idle);
  }

  /** Runs syncs until one is complete. A remedy changes the situation, and under a quota each run must get further. */
  private async quietSync(pauseMs: number): Promise<SyncLog | undefined> {
    const s = this.scenario;
    const remedies = s.quirks.length + 1;
    for (let runs = 1, requests = 0; !this.isOver; runs++) {
      const waitMs = this.syncs.at(-1)?.hitQuota ? Math.max(pauseMs, HOUR) : pauseMs;
      const log = await this.sync({ pauseMs: waitMs, before: [], during: [], faults: [], stop: null }, false);
      if (log.isComplete) return log;
      // Each run takes an hour and so adds windows to read. If those raised the allowance, it might never run out.
      requests = log.hitCap ? MOST_REQUESTS / 10 : requests || log.budget(s.pageSize);
      if (runs > remedies + (2 * requests) / quota(s)) this.oracle.report("never-finishes", `${runs} runs failed`);
    }
    return undefined;
  }

  private async sync(plan: SyncPlan, mayBeEndless: boolean): Promise<SyncLog> {
    const { scenario: s, clock, table, oracle, destination, trace } = this;
    trace?.("");
    clock.nowMs += plan.pauseMs / 2;
    for (const write of plan.before) table.apply(write);
    clock.nowMs += plan.pauseMs / 2;
    table.watchDeaths();
    if (has(s, "replica")) this.wire.api.replicaPercent = [0, 50, 100][this.roll(3)]!;

    const log = new SyncLog(clock.nowMs, table.version, oracle.plainRead(clock.nowMs));
    log.hitCap = log.plain.hitCap;
    log.hasEndlessWrites = mayBeEndless && has(s, "endless-churn", "endless-inserts");
    if (has(s, "endless-inserts") && table.rows.size > MOST_ROWS_FOR_ENDLESS_INSERTS) log.hasEndlessWrites = false;
    this.syncs.push(log);
    trace?.(`SYNC ${this.syncs.length} at ${shortTime(clock.nowMs)} from ${JSON.stringify(destination.state)}`);
    const { rows, requests, isWhole } = log.plain;
    trace?.(`  a plain client gets ${rows.size} rows in ${requests} requests${isWhole ? "" : ", and falls short"}`);
    log.failure = await this.start(plan, log).done;
    if (log.failure && !log.stopped) trace?.(`  error ${log.failure.message}`);
    table.endSync();

    oracle.judgeOutput(log);
    const kept = (log.stopped && plan.stop) || { checkpointsLost: 0, keptPercent: 100 };
    if (log.stopped) trace?.(`  the destination keeps ${JSON.stringify(kept)}`);
    const discarded = destination.store(log.outputs, kept);
    if (discarded) oracle.report("falling-change-cursor", `${label(discarded)} would lose to an older record`);
    oracle.judgeStored(log);
    return log;
  }

  private start(plan: SyncPlan, log: SyncLog): RunningSync {
    const { scenario, trace } = this;
    const emit = (output: Output) => {
      if (!log.stopped || plan.stop?.signal === "SIGTERM") log.outputs.push(output);
    };
    const running: RunningSync = this.driver({
      setup: this.setup,
      clock: this.clock,
      state: this.destination.state,
      respond: (url, etag) => {
        const index = log.requests++;
        this.interrupt(index, plan, log, running);
        this.write(index, plan, log);
        const reply = this.respond(url, etag, index, plan, log);
        const dateMs = this.clock.nowMs + (has(scenario, "dated-behind") ? localSkewMs(scenario) : 0);
        const standard = { "content-type": "application/json", date: new Date(dateMs).toUTCString() };
        return reply && { status: reply.status, body: reply.body, headers: { ...standard, ...reply.headers } };
      },
      onLog: (level, message) => {
        if (level === "WARN") log.warnings.push(message);
        trace?.(`  ${level} ${message}`);
      },
      onRecords: (rows) => {
        const records = rows.map((row): Delivery => ({
          kind: "record",
          id: tableId(scenario, row.id),
          parent: Number(row._parent_id),
          version: row.v,
          deleted: Boolean(row._ab_cdc_deleted_at),
          isTwin: Boolean(row.twin),
          changeCursor: row._ab_cdc_cursor === undefined ? undefined : BigInt(row._ab_cdc_cursor),
        }));
        if (records.length > 0) trace?.(`  records ${records.map(label).join(" ")}`);
        records.forEach(emit);
      },
      onCheckpoint: (state) => {
        trace?.(`  state ${JSON.stringify(state)}`);
        emit({ kind: "checkpoint", state });
      },
      onReread: () => {
        trace?.("  reread");
        emit({ kind: "reread" });
      },
    });
    return running;
  }

  private interrupt(index: number, { stop }: SyncPlan, log: SyncLog, running: RunningSync): void {
    const budget = log.budget(pageSize(this.scenario, askedSize(this.scenario)));
    const isUnbudgeted = log.hitCap && !log.hasEndlessWrites;
    const isEndless = index > (isUnbudgeted ? MOST_REQUESTS : (log.hitCap ? 3 : 1) * budget + GRACE_REQUESTS);
    if (log.stopped || (!isEndless && index !== stop?.atRequest)) return;
    if (isEndless) this.oracle.report("endless", `${index} requests; a plain client makes ${log.plain.requests}`);
    const signal = isEndless ? "SIGKILL" : stop!.signal;
    this.trace?.(`  ${signal}`);
    log.stopped = true;
    running.stop(signal);
  }

  private write(index: number, { during }: SyncPlan, log: SyncLog): void {
    const { scenario: s, table } = this;
    const writes = during.filter(({ atRequest }) => atRequest === index).map(({ write }) => write);
    if (writes.length > 0) log.hasPlannedWrites = true;
    if (log.hasEndlessWrites) {
      const one = (kind: Write["kind"]): Write => ({ kind, where: this.roll(100), count: 1 });
      if (has(s, "endless-inserts")) writes.push({ ...one("insert"), count: s.pageSize + 1 });
      else writes.push(one("insert"), one("edit"), one("delete"));
    }
    const { version } = table;
    for (const write of writes) table.apply(write, true);
    log.rowsWritten += table.version - version;
    if (table.version > version) log.writeMoments++;
  }

  private respond(url: URL, etag: string | undefined, index: number, plan: SyncPlan, log: SyncLog): Reply | undefined {
    const isChild = url.pathname.startsWith("/parents/");
    const planned = plan.faults.find(
      ({ atRequest, kind }) => atRequest === index && (kind !== "parent-404" || isChild),
    );
    if (planned?.lasting) log.lastingFault ??= planned.kind;
    const due = log.lastingFault ?? planned?.kind;
    const fault = due === "parent-404" && !isChild ? undefined : due;
    const answer = fault && !isAfterWork(fault) ? undefined : this.wire.answer(url, etag);
    this.trace?.(
      `  #${index} ${shortTime(this.clock.nowMs)} ${decodeURIComponent(url.pathname + url.search)} -> ` +
        (fault ?? this.describeAnswer(answer!)),
    );
    if (!fault) return this.observe(answer!, log);
    log.faults.push(fault);
    log.retries++;
    return spoiled(fault, answer?.body);
  }

  private observe(answer: Answer, log: SyncLog): Answer {
    const { status, query, page } = answer;
    if (status === 429) log.retries++;
    log.hitQuota ||= status === 429;
    log.tokenDied ||= status === 410;
    if (!query || !page) return answer;
    for (const { row } of page.rows) log.shown.add(row);
    log.hitCap ||= page.matching.length >= resultCap(this.scenario);
    log.sawStaleReplica ||= page.isFromReplica === true && this.table.lastWriteMs > this.clock.nowMs - REPLICA_LAG_MS;
    this.oracle.blindSpots.observe(query, page);
    return answer;
  }

  /** A time is left out where it is that of the row before. */
  private describeRows(rows: Listed[], showsAll = false): string {
    const texts = rows.map(({ row, isTwin }, index) => {
      const showsTime = this.scenario.cursor !== "id" && row.stampMs !== rows[index - 1]?.row.stampMs;
      const marks = `${isTwin ? "'" : ""}${row.dead ? "†" : ""}${this.table.isHidden(row) ? "(hidden)" : ""}`;
      const parent = showsAll && this.table.parents.length > 1 ? `p${row.parent}:` : "";
      return `${parent}${row.id}v${row.version}${marks}${showsTime ? `@${shortTime(row.stampMs)}` : ""}`;
    });
    return `[${texts.join(" ")}]`;
  }

  private describeAnswer({ status, body, page }: Answer): string {
    if (!page) return `${status} ${body}`;
    const { total, more } = this.scenario;
    return [
      status === 304 && "304",
      this.describeRows(page.rows),
      total && `total=${page.total}`,
      more && `more=${page.more}`,
      page.next && `next=${Object.values(page.next).join()}`,
      page.isFromReplica && "(replica)",
    ]
      .filter(Boolean)
      .join(" ");
  }
}

export async function simulate(history: History, driver: Driver, trace?: Trace): Promise<Outcome> {
  const simulation = new Simulation(history.scenario, driver, trace);
  await simulation.play(history);
  return simulation.outcome;
}
