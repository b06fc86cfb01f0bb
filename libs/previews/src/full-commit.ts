/** Whether `text` is a commit's whole id, in a SHA-1 or a SHA-256 repository. */
export function isFullCommit(text: string): boolean {
  return /^([0-9a-f]{40}|[0-9a-f]{64})$/.test(text);
}
