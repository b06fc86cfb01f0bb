import { BinaryReader } from '@bufbuild/protobuf/wire';
import { SessionRequest } from './generated/terrapulse/agent/v1/agent';

/** The largest Report that an agent sends has under 2,000. */
export const MAX_SESSION_FIELDS = 20_000;

/** Two bytes can stand for a whole object, so a message's size does not bound its cost. Throws if it is malformed. */
export function decodeSessionRequest(bytes: Buffer): SessionRequest {
  const reader = new BinaryReader(bytes);
  const uint32 = reader.uint32.bind(reader);
  let reads = 0;
  // Every field begins with a tag, which is read in this way, and has at most one more such number.
  reader.uint32 = () => {
    if (++reads > 2 * MAX_SESSION_FIELDS) throw new RangeError(`it has more than ${MAX_SESSION_FIELDS} fields`);
    return uint32();
  };
  return SessionRequest.decode(reader);
}
