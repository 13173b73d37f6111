const heartbeatSeconds = 30;

export function elapsedSince(start: number): string {
  const seconds = Math.round((Date.now() - start) / 1000);
  return seconds < 60 ? `${seconds} s` : `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
}

export function say(line: string) {
  console.error(line);
}

/** Reports a step as plain lines, which read the same on a terminal and in a CI log when steps overlap. */
export async function step<T>(title: string, work: () => Promise<T>): Promise<T> {
  const start = Date.now();
  say(`… ${title}`);
  const heartbeat = setInterval(() => say(`… ${title} (${elapsedSince(start)} so far)`), heartbeatSeconds * 1000);
  try {
    const result = await work();
    say(`✓ ${title} (${elapsedSince(start)})`);
    return result;
  } finally {
    clearInterval(heartbeat);
  }
}
