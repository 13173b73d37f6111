// How far a long step is, and about how long it has left.

/** Such as `(12 of 48; about 6 min left)`. Less than a minute is not worth an estimate. */
export function describeProgress(done: number, total: number, leftMs: number): string {
  const minutes = Math.round(leftMs / 60_000);
  const left = minutes < 90 ? `${minutes} min` : `${Math.round(minutes / 30) / 2} h`;
  return `(${done} of ${total}${leftMs >= 60_000 ? `; about ${left} left` : ""})`;
}

/** For work that goes batch by batch from the moment of its construction. */
export class Countdown {
  private readonly began = Date.now();
  private batches = 0;
  private done = 0;

  constructor(
    readonly total: number,
    private readonly batchSize: number,
  ) {}

  /** Counts a batch of this size as done, and describes the progress. */
  after(size: number): string {
    this.done += size;
    const perBatchMs = (Date.now() - this.began) / ++this.batches;
    return describeProgress(this.done, this.total, perBatchMs * Math.ceil((this.total - this.done) / this.batchSize));
  }
}
