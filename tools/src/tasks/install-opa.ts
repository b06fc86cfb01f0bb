// Fetches OPA, and prints its path. `terrapulse serve` runs this under `npm start`, when a Policy first needs OPA.
import { installOpa } from '../programs/opa';

console.log(await installOpa());
