// Fails for any reason in the catalogue that no test made the product give. Run it after all three suites.
import { FAILURES } from '@terrapulse/api';
import { hostLimitation } from '../debian';
import { readProvoked } from '../provoked';
import { TaskError } from '../shell';

const limitation = process.env['TERRAPULSE_TEST_KIND_CLUSTER'] ? undefined : hostLimitation();
const provoked = readProvoked('reasons');
const missing = Object.keys(FAILURES).filter((reason) => !provoked.includes(reason));
if (limitation) console.log(`SKIPPED the check of reasons, which needs the cluster suite: ${limitation}.`);
else if (missing.length > 0) throw new TaskError(`No test provoked these reasons: ${missing.join(', ')}`);
else console.log(`Tests provoked all ${Object.keys(FAILURES).length} reasons.`);
