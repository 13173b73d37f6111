// Saves a journal before and after each batch. Writing it whole each time would take bytes by the square of the nodes.
import { isDeepStrictEqual } from "node:util";
import { type Api, unlessStatus } from "../api/client";
import { type Advance, advanced, appendAdvance, type Journal, nodesOf, saveJournal } from "../state/journal";

/** The API server's limit for a ConfigMap is 1 MiB, with its keys. */
const mostBytes = 1_000_000;

interface Saved {
  readonly journal: Journal;
  readonly resourceVersion: string;
  /** How many advances follow the whole journal. */
  readonly advances: number;
  /** The bytes that further advances may take. */
  readonly room: number;
}

/** Unset if the two differ in more than an advance can say. */
function advanceBetween(before: Journal, after: Journal): Advance | undefined {
  if (!before.rollout || !after.rollout) return undefined;
  const { moved, inFlight, soaking } = after.rollout;
  const behind = new Set(nodesOf(after.behind));
  const advance = {
    moved: moved.slice(before.rollout.moved.length),
    inFlight,
    passed: nodesOf(before.behind).filter((node) => !behind.has(node)),
    soaking: soaking.slice(before.rollout.soaking.length),
  };
  return isDeepStrictEqual(advanced(before, advance), after) ? advance : undefined;
}

export class JournalWriter {
  private saved: Saved | undefined;

  constructor(
    private readonly api: Api,
    private readonly agent: string,
  ) {}

  async save(live: Journal): Promise<void> {
    const json = JSON.stringify(live);
    const [journal, bytes, earlier] = [JSON.parse(json) as Journal, Buffer.byteLength(json), this.saved];
    // A write that fails may still have landed.
    this.saved = undefined;
    this.saved = earlier && (await this.append(earlier, journal));
    if (this.saved) return;
    const resourceVersion = await saveJournal(this.api, this.agent, journal);
    if (resourceVersion) {
      this.saved = { journal, resourceVersion, advances: 0, room: Math.min(bytes, mostBytes - bytes) };
    }
  }

  /** Returns nothing if the journal must be written whole, as when someone else has changed or deleted it. */
  private async append(saved: Saved, journal: Journal): Promise<Saved | undefined> {
    const advance = advanceBetween(saved.journal, journal);
    const [advances, room] = [saved.advances + 1, saved.room - Buffer.byteLength(JSON.stringify(advance ?? {}))];
    if (!advance || room < 0) return undefined;
    const appending = appendAdvance(this.api, this.agent, saved.resourceVersion, advances, advance);
    const resourceVersion = await unlessStatus(appending, 404, 409);
    return resourceVersion ? { journal, resourceVersion, advances, room } : undefined;
  }
}
