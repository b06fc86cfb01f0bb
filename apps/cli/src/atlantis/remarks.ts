/** What a person must know about one converted object. Each remark is a sentence without its full stop. */
export interface Remarks {
  /** Differences that cannot change a plan unnoticed. */
  notes: string[];
  /** What was left out although it may change a plan or guard an apply. The Stack is then suspended. */
  blockers: string[];
}

/** An object to print, with the remarks that go with it. */
export interface Converted extends Remarks {
  /** The "file:line" that the object comes from. */
  place: string;
  kind: 'Stack' | 'StackSet';
  name: string;
  spec: object;
}
